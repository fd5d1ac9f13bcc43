//! LIBSVM's arrangement of a model, which ONNX shares.
//!
//! Classes stand in the order in which they win ties, and a positive decision value favours the
//! earlier of a pair. Each support vector has one coefficient for every other class.

use svm::{Machine, Sigmoid, Svm, Task, class_pairs};

#[derive(Default)]
pub struct Pairwise {
    /// The sorted number of each class, in this arrangement's order. Empty if there are none.
    pub classes: Vec<usize>,
    pub class_sizes: Vec<usize>,
    /// A line for each support vector.
    pub coefficients: Vec<f64>,
    /// Subtracted from each pair's sum. It includes any threshold on the decision value.
    pub rho: Vec<f64>,
    /// P(earlier) = 1 / (1 + exp(a × decision + b)), for each pair or for none.
    pub sigmoids: Vec<(f64, f64)>,
}

/// One pair of classes, and the machine that it is.
struct Pair {
    earlier: usize,
    later: usize,
    machine: usize,
    /// 1 if the machine's positive class is the earlier one.
    sign: f64,
}

fn starts(sizes: &[usize]) -> Vec<usize> {
    sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size))).collect()
}

impl Pairwise {
    pub fn coefficients_per_vector(&self) -> usize {
        self.classes.len().max(2) - 1
    }

    fn pairs(&self) -> impl Iterator<Item = Pair> {
        let count = self.classes.len();
        class_pairs(count).map(move |(earlier, later)| {
            let (a, b) = (self.classes[earlier], self.classes[later]);
            let (negative, positive) = (a.min(b), a.max(b));
            let machine = negative * (2 * count - negative - 1) / 2 + positive - negative - 1;
            Pair { earlier, later, machine, sign: if a > b { 1.0 } else { -1.0 } }
        })
    }

    fn sorted_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.classes.len()];
        self.classes.iter().zip(&self.class_sizes).for_each(|(&class, &size)| sizes[class] = size);
        sizes
    }

    /// For each of `count` support vectors in this arrangement, its place in an [`Svm`].
    pub fn places(&self, count: usize) -> Vec<u32> {
        if self.classes.is_empty() {
            return (0..count as u32).collect();
        }
        let sorted_starts = starts(&self.sorted_sizes());
        let span = |(&class, &size): (&usize, &usize)| {
            sorted_starts[class] as u32..(sorted_starts[class] + size) as u32
        };
        self.classes.iter().zip(&self.class_sizes).flat_map(span).collect()
    }

    /// The `(place in an Svm, place among the coefficients)` of a pair's support vectors, by place.
    fn slots(
        &self,
        pair: &Pair,
        places: &[u32],
        starts: &[usize],
    ) -> impl Iterator<Item = (u32, usize)> {
        let mut sides = [(pair.earlier, pair.later - 1), (pair.later, pair.earlier)];
        sides.sort_by_key(|&(class, _)| self.classes[class]);
        sides.into_iter().flat_map(move |(class, column)| {
            (starts[class]..starts[class] + self.class_sizes[class])
                .map(move |at| (places[at], at * self.coefficients_per_vector() + column))
        })
    }

    pub fn of(svm: &Svm) -> Self {
        let count = svm.support_rows.len();
        let Task::Classification { class_sizes, precedence } = &svm.task else {
            let mut coefficients = vec![0.0; count];
            svm.machines[0].terms.iter().for_each(|&(at, term)| coefficients[at as usize] = term);
            return Self {
                coefficients,
                rho: vec![svm.boundary() - svm.machines[0].bias],
                ..Self::default()
            };
        };
        let shape = Self {
            classes: precedence.clone(),
            class_sizes: precedence.iter().map(|&class| class_sizes[class]).collect(),
            ..Self::default()
        };
        let (places, starts) = (shape.places(count), starts(&shape.class_sizes));
        let (mut coefficients, mut rho, mut sigmoids) =
            (vec![0.0; count * shape.coefficients_per_vector()], Vec::new(), Vec::new());
        for pair in shape.pairs() {
            let machine = &svm.machines[pair.machine];
            for (place, slot) in shape.slots(&pair, &places, &starts) {
                if let Ok(found) = machine.terms.binary_search_by_key(&place, |&(place, _)| place) {
                    coefficients[slot] = pair.sign * machine.terms[found].1;
                }
            }
            rho.push(pair.sign * (svm.boundary() - machine.bias));
            sigmoids.extend(
                machine.sigmoid.map(|sigmoid| (-sigmoid.slope, -pair.sign * sigmoid.intercept)),
            );
        }
        Self { coefficients, rho, sigmoids, ..shape }
    }

    /// The task, if this is a classifier, and the machines. The sizes must fit each other.
    pub fn machines(&self, count: usize) -> (Option<Task>, Vec<Machine>) {
        let nonzero = |&(_, term): &(u32, f64)| term != 0.0;
        if self.classes.is_empty() {
            let terms = (0..).zip(self.coefficients.iter().copied()).filter(nonzero).collect();
            return (None, vec![Machine { terms, bias: -self.rho[0], sigmoid: None }]);
        }
        let (places, starts) = (self.places(count), starts(&self.class_sizes));
        let machine = |(at, pair): (usize, Pair)| {
            let terms = self
                .slots(&pair, &places, &starts)
                .map(|(place, slot)| (place, pair.sign * self.coefficients[slot]))
                .filter(nonzero)
                .collect();
            let sigmoid = self
                .sigmoids
                .get(at)
                .map(|&(a, b)| Sigmoid { slope: -a, intercept: -pair.sign * b });
            (pair.machine, Machine { terms, bias: -pair.sign * self.rho[at], sigmoid })
        };
        let mut machines: Vec<(usize, Machine)> = self.pairs().enumerate().map(machine).collect();
        machines.sort_by_key(|&(at, _)| at);
        let task = Task::Classification {
            class_sizes: self.sorted_sizes(),
            precedence: self.classes.clone(),
        };
        (Some(task), machines.into_iter().map(|(_, machine)| machine).collect())
    }
}
