//! What training produces, and how it answers.

mod expansion;
mod predictor;
mod probability;
mod rough;
mod scorer;
mod swapper;
mod tiled;
mod voting;

use serde::{Deserialize, Serialize};

pub use predictor::{Answers, Predictor};
pub(crate) use probability::Observation;
pub use probability::Sigmoid;
pub use swapper::{Blend, Swap, Swapper};
pub use voting::class_score;

use crate::rows::weighted_sum;
use crate::{Kernel, Rows};

/// A trained model as plain data.
#[derive(Debug, Clone, PartialEq)]
pub struct Svm {
    pub kernel: Kernel,
    pub task: Task,
    /// Each stored once, class by class. They have no features under a precomputed kernel.
    pub support_vectors: Rows,
    /// The training row of each support vector, which is its column under a precomputed kernel.
    pub support_rows: Vec<u32>,
    /// One for each of [`class_pairs`], or a single one.
    pub machines: Vec<Machine>,
    /// With probabilities, the class with the most weight × probability is predicted. Empty if all
    /// weigh the same.
    pub class_weights: Vec<f64>,
    /// With two classes or one, it decides in place of the sign and the class weights.
    pub threshold: Option<Threshold>,
}

/// Where one of two classes begins to be predicted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// 0 or 1.
    pub class: u32,
    /// The class's probability or, without probabilities, the decision value. Class 0 lies below that.
    pub value: f64,
}

impl Threshold {
    /// Replaces the classes of two-class answers.
    pub fn apply(self, answers: &mut Answers) {
        for (row, class) in answers.classes.iter_mut().enumerate() {
            let is_reached = match answers.probabilities.get(2 * row + self.class as usize) {
                Some(&probability) => probability >= self.value,
                None if self.class == 0 => answers.values[row] <= self.value,
                None => answers.values[row] >= self.value,
            };
            *class = if is_reached { self.class } else { 1 - self.class };
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Task {
    Classification {
        /// The number of support vectors of each class.
        class_sizes: Vec<usize>,
        /// The classes in the order in which they win ties.
        precedence: Vec<usize>,
    },
    Regression,
    OneClass,
}

/// One decision function, f(u) = Σ αᵢyᵢ K(xᵢ, u) + b.
#[derive(Debug, Clone, PartialEq)]
pub struct Machine {
    /// Each support vector's place, ascending, with its αᵢyᵢ.
    pub terms: Vec<(u32, f64)>,
    pub bias: f64,
    pub sigmoid: Option<Sigmoid>,
}

/// The `(negative, positive)` classes of each machine, in order.
pub fn class_pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..classes)
        .flat_map(move |negative| (negative + 1..classes).map(move |positive| (negative, positive)))
}

impl Machine {
    /// Whether Σ αᵢyᵢ = 0 to within rounding, as it is for all but one-class machines.
    fn is_balanced(&self) -> bool {
        let (sum, size) = self
            .terms
            .iter()
            .fold((0.0, 0.0), |(sum, size), (_, term)| (sum + term, size + term.abs()));
        f64::abs(sum) <= 1e-9 * size
    }
}

impl Svm {
    /// The number of classes; 0 if this is no classifier.
    pub fn classes(&self) -> usize {
        match &self.task {
            Task::Classification { class_sizes, .. } => class_sizes.len(),
            _ => 0,
        }
    }

    /// The class of each support vector; empty if this is no classifier.
    pub fn support_classes(&self) -> Vec<usize> {
        let Task::Classification { class_sizes, .. } = &self.task else { return Vec::new() };
        class_sizes
            .iter()
            .enumerate()
            .flat_map(|(class, &size)| std::iter::repeat_n(class, size))
            .collect()
    }

    /// The place and classes of each machine that involves `class`, by its other class, or of all.
    pub fn machines_of(
        &self,
        class: Option<usize>,
    ) -> impl Iterator<Item = (usize, (usize, usize))> + use<> {
        let involves = move |&(_, (a, b)): &(usize, (usize, usize))| {
            class.is_none_or(|class| class == a || class == b)
        };
        class_pairs(self.classes().max(2)).enumerate().filter(involves)
    }

    pub fn has_probabilities(&self) -> bool {
        self.classes() > 0 && self.machines.iter().all(|machine| machine.sigmoid.is_some())
    }

    /// The decision value at which the prediction changes, unless probabilities decide.
    pub fn boundary(&self) -> f64 {
        self.threshold
            .filter(|_| !self.has_probabilities())
            .map_or(0.0, |threshold| threshold.value)
    }

    /// The factors that make the largest probability the prediction. Empty if all are the same.
    pub fn probability_weights(&self) -> Vec<f64> {
        match self.threshold.filter(|_| self.has_probabilities()) {
            Some(Threshold { class: 0, value }) => vec![1.0 - value, value],
            Some(Threshold { value, .. }) => vec![value, 1.0 - value],
            None => self.class_weights.clone(),
        }
    }

    /// w = Σ αᵢyᵢxᵢ, which is the decision function's slope under the linear kernel.
    pub fn weights(&self, machine: &Machine) -> Vec<f64> {
        weighted_sum(&self.support_vectors, &machine.terms, machine.is_balanced())
    }

    /// Checks that the parts fit each other, as they must before a [`Predictor`] takes them.
    pub fn check(&self) -> Result<(), &'static str> {
        let count = self.support_vectors.len();
        let machines = match &self.task {
            Task::Classification { class_sizes, precedence } => {
                let mut sorted = precedence.clone();
                sorted.sort_unstable();
                let total =
                    class_sizes.iter().try_fold(0usize, |total, &size| total.checked_add(size));
                if class_sizes.len() < 2
                    || total != Some(count)
                    || !sorted.into_iter().eq(0..class_sizes.len())
                {
                    return Err("the classes do not match the support vectors");
                }
                class_sizes.len() * (class_sizes.len() - 1) / 2
            }
            _ => 1,
        };
        let is_sound = |machine: &Machine| {
            machine.bias.is_finite()
                && machine.terms.is_sorted_by(|a, b| a.0 < b.0)
                && machine.terms.iter().all(|&(at, term)| (at as usize) < count && term.is_finite())
        };
        if self.machines.len() != machines {
            Err("the number of machines does not match the classes")
        } else if self.support_rows.len() != count
            || self.support_vectors.find_not_finite().is_some()
        {
            Err("the support vectors are incomplete or not finite")
        } else if !self.machines.iter().all(is_sound) {
            Err("a machine's coefficients do not match the support vectors")
        } else if ![0, self.classes()].contains(&self.class_weights.len()) {
            Err("the class weights do not match the classes")
        } else if self
            .threshold
            .is_some_and(|it| it.class > 1 || machines > 1 || self.task == Task::Regression)
        {
            Err("the threshold does not match the classes")
        } else if matches!(self.kernel, Kernel::Rbf { gamma } | Kernel::Laplace { gamma } if gamma < 0.0)
        {
            Err("gamma is negative")
        } else {
            Ok(())
        }
    }

    /// Of all its machines.
    pub fn terms(&self) -> usize {
        self.machines.iter().map(|machine| machine.terms.len()).sum()
    }

    /// Whether each machine picks its terms out of a line of kernel values. For many machines of few
    /// terms that is quicker, and far smaller, than coefficients padded to whole vectors.
    fn gathers(&self) -> bool {
        const MANY_MACHINES: usize = 20_000;
        const FEW_TERMS: usize = 48;
        self.machines.len() >= MANY_MACHINES && self.terms() <= FEW_TERMS * self.machines.len()
    }

    /// The memory that this and a [`Predictor`] of it take, at most.
    pub fn bytes(&self) -> usize {
        let (term, machine) = if self.gathers() { (18, 80) } else { (48, 768) };
        let rows = &self.support_vectors;
        let copies = if let Kernel::Laplace { .. } = self.kernel { 3 } else { 1 };
        let machines = self.terms() * term + self.machines.len() * machine;
        rows.bytes() + copies * rows.stored() * 14 + machines + rows.width() * 16 + rows.len() * 32
    }
}
