use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use super::setup::{Examples, Solved};
use super::{Fit, Formulation, Summary, Targets, TrainingSet, largest_feasible_nu};
use crate::index::{By, VariableId};
use crate::kernel::Dataset;
use crate::solver::{self, Problem};
use crate::{
    Control, Error, Kernel, Machine, Reservation, Rows, Svm, Task, class_pairs, run_tasks,
};

/// Trains machines on one set with one kernel. Fits share the prepared rows and, where it pays,
/// the kernel values; a fit with a larger `c` starts from the one before it.
pub struct Trainer<'a> {
    pub(super) set: TrainingSet<'a>,
    pub(super) dataset: Dataset<'a>,
    kernel: Kernel,
    /// The rows of each class; one list of all rows if there are no classes.
    members: Vec<Vec<u32>>,
    pairs: Vec<(usize, usize)>,
    /// The last fit's variables that are not zero, machine by machine.
    last: Option<(Formulation, Vec<Seed>)>,
    keeps_seeds: bool,
    held: Reservation,
}

/// What a machine takes while all are trained, beside its terms.
const MACHINE_BYTES: usize = 320;

/// A machine is expected to ask for so many lines and, unless it is linear, for this share of its rows'.
const EXPECTED_LINES: f64 = 400.0;
const EXPECTED_SHARE: f64 = 0.1;
/// A seed is at its bound if it is off it by no more than this share.
const AT_BOUND: f64 = 1e-14;

type Seed = Vec<(VariableId, f64)>;

impl<'a> Trainer<'a> {
    /// `fits` is about how many times each machine will be trained.
    pub fn new(
        set: TrainingSet<'a>,
        kernel: Kernel,
        fits: usize,
        control: &'a Control,
    ) -> Result<Self, Error> {
        set.check().map_err(Error::Invalid)?;
        if kernel == Kernel::Precomputed && set.rows.width() != set.rows.len() {
            return Err(Error::Invalid("a precomputed kernel must be square"));
        }
        let (members, pairs) = match set.targets {
            Targets::Classes { labels, count } => {
                let mut members = vec![Vec::new(); count];
                (0..).zip(labels).for_each(|(row, &label)| members[label as usize].push(row));
                (members, class_pairs(count).collect())
            }
            _ => (vec![(0..set.rows.len() as u32).collect(), Vec::new()], vec![(0, 1)]),
        };
        if matches!(set.targets, Targets::Classes { .. }) && members.iter().any(Vec::is_empty) {
            return Err(Error::Invalid("every class needs a row"));
        }
        let demand = |sizes: &[usize]| {
            let of_machine = |&(negative, positive): &(usize, usize)| {
                let rows = (sizes[negative] + sizes[positive]) as f64;
                let share = if kernel == Kernel::Linear { 0.0 } else { EXPECTED_SHARE };
                rows * rows.min(EXPECTED_LINES + share * rows)
            };
            fits as f64 * pairs.iter().map(of_machine).sum::<f64>()
        };
        let balanced = !matches!(set.targets, Targets::None);
        let dataset = Dataset::new(set.rows, kernel, balanced, &members, demand, control)?;
        Ok(Self {
            set,
            dataset,
            kernel,
            members,
            pairs,
            last: None,
            keeps_seeds: fits > 1,
            held: control.memory.nothing(),
        })
    }

    /// Trains every machine until its largest KKT violation is at most `tol`.
    pub fn fit(&mut self, formulation: Formulation, tol: f64) -> Result<Fit, Error> {
        if !(formulation.is_valid_for(self.set.targets) && tol > 0.0) {
            return Err(Error::Invalid(
                "the parameters are out of range or do not suit the targets",
            ));
        }
        if let Formulation::NuSvc { nu } = formulation {
            let total =
                |rows: &Vec<u32>| rows.iter().map(|&row| self.set.weights[row as usize]).sum();
            let largest =
                largest_feasible_nu(&self.members.iter().map(total).collect::<Vec<f64>>());
            if nu > largest * (1.0 + 1e-12) {
                return Err(Error::InfeasibleNu { largest });
            }
        }
        let last = self
            .last
            .take()
            .and_then(|(earlier, seeds)| Some((formulation.growth_since(earlier)?, seeds)));
        // The largest machines go first, so that no thread is left alone with one at the end.
        let mut order: Vec<usize> = (0..self.pairs.len()).collect();
        order.sort_by_key(|&at| {
            Reverse(self.members[self.pairs[at].0].len() + self.members[self.pairs[at].1].len())
        });
        self.dataset.control().expect_machines(order.len());
        let held = Mutex::new(self.dataset.control().memory.reserve(order.len() * MACHINE_BYTES)?);
        let mut results = run_tasks(order.len(), |turn| {
            let mut problem = formulation.set_up(&self.examples(order[turn]), tol);
            if let Some((growth, seeds)) = &last {
                start_from(&mut problem, &seeds[order[turn]], *growth);
            }
            let (mut solved, mut seed) = self.solve(formulation, &problem)?;
            seed.truncate(if self.keeps_seeds { seed.len() } else { 0 });
            solved.terms.shrink_to_fit();
            seed.shrink_to_fit();
            held.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .grow(size_of_val(&solved.terms[..]) + size_of_val(&seed[..]))?;
            Ok::<_, Error>((order[turn], (solved, seed)))
        })?;
        results.sort_unstable_by_key(|&(machine, _)| machine);
        let (solved, seeds): (Vec<Solved>, Vec<Seed>) =
            results.into_iter().map(|(_, result)| result).unzip();
        let seed_bytes = seeds.iter().map(|seed| size_of_val(seed) + size_of_val(&seed[..])).sum();
        self.last = self.keeps_seeds.then_some((formulation, seeds));
        let fit = self.assemble(solved);
        drop(held);
        self.held.resize(if self.keeps_seeds { seed_bytes } else { 0 })?;
        fit
    }

    pub(super) fn machines(&self) -> usize {
        self.pairs.len()
    }

    pub(super) fn examples(&self, machine: usize) -> Examples {
        let (negative, positive) = self.pairs[machine];
        let rows = [&self.members[negative][..], &self.members[positive][..]].concat();
        let target = |&row: &u32| match self.set.targets {
            Targets::Classes { labels, .. } => {
                if labels[row as usize] as usize == positive {
                    1.0
                } else {
                    -1.0
                }
            }
            Targets::Values(values) => values[row as usize],
            Targets::None => 0.0,
        };
        let weights = rows.iter().map(|&row| self.set.weights[row as usize]).collect();
        Examples { targets: rows.iter().map(target).collect(), weights, rows }
    }

    /// The bias is that of the dataset's centred rows.
    pub(super) fn solve(
        &self,
        formulation: Formulation,
        problem: &Problem,
    ) -> Result<(Solved, Seed), Error> {
        let solution = solver::solve(&self.dataset, problem)?;
        self.dataset.control().finish_machine();
        let solved = formulation.interpret(problem, &solution)?;
        let beta = solution.beta.places().zip(solution.beta.iter().copied());
        Ok((solved, beta.filter(|&(_, beta)| beta != 0.0).collect()))
    }

    /// Stores each support vector once, class by class, however many machines use it.
    fn assemble(&self, solved: Vec<Solved>) -> Result<Fit, Error> {
        let mut places = vec![None; self.set.rows.len()];
        solved
            .iter()
            .flat_map(|machine| &machine.terms)
            .for_each(|&(row, _)| places[row as usize] = Some(0));
        let (mut support_rows, mut class_sizes) = (Vec::new(), Vec::new());
        for members in &self.members {
            let before = support_rows.len();
            support_rows.extend(members.iter().filter(|&&row| places[row as usize].is_some()));
            class_sizes.push(support_rows.len() - before);
        }
        (0..)
            .zip(&support_rows)
            .for_each(|(place, &row): (u32, &u32)| places[row as usize] = Some(place));

        let (mut summary, tube) = (Summary::default(), solved[0].tube);
        let mut machines = Vec::with_capacity(solved.len());
        for Solved { terms, bias, objective, gap, iterations, .. } in solved {
            summary = Summary {
                iterations: summary.iterations + iterations,
                objective: summary.objective + objective,
                gap: summary.gap.max(gap),
            };
            let bias = bias - self.dataset.centring_shift(&terms);
            let terms = terms
                .into_iter()
                .filter_map(|(row, coefficient)| Some((places[row as usize]?, coefficient)));
            machines.push(Machine { terms: terms.collect(), bias, sigmoid: None });
        }
        if !(summary.objective.is_finite()
            && machines.iter().all(|machine| machine.bias.is_finite()))
        {
            return Err(Error::NotFinite { row: 0 });
        }
        let task = match self.set.targets {
            Targets::Classes { count, .. } => {
                Task::Classification { class_sizes, precedence: (0..count).collect() }
            }
            Targets::Values(_) => Task::Regression,
            Targets::None => Task::OneClass,
        };
        let bytes = self.set.rows.bytes() / self.set.rows.len() * support_rows.len();
        let _held = self.dataset.control().memory.reserve(bytes)?;
        let support_vectors = match self.kernel {
            Kernel::Precomputed => Rows::dense(support_rows.len(), 0, Vec::<f64>::new()),
            _ if self.dataset.is_mostly_zeros() => {
                Rows::Sparse(self.set.rows.select_sparsely(&support_rows))
            }
            _ => self.set.rows.select(&support_rows),
        };
        Ok(Fit {
            svm: Svm {
                kernel: self.kernel,
                task,
                support_vectors,
                support_rows,
                machines,
                class_weights: Vec::new(),
                threshold: None,
            },
            summary,
            tube,
        })
    }
}

/// Starts from an earlier solution whose bounds were `growth` times tighter. Variables that were
/// at their bound mostly stay there, so everything grows with it; if none was, nothing changes.
fn start_from(problem: &mut Problem, seed: &Seed, growth: f64) {
    let bound = |at: VariableId| problem.variables[at].bound();
    let was_at_bound =
        |&(at, beta): &(VariableId, f64)| (beta * growth / bound(at) - 1.0).abs() < AT_BOUND;
    let sums_grow = problem.start.iter().any(|&beta| beta != 0.0);
    let grows = sums_grow || seed.iter().any(was_at_bound);
    let mut start = By::filled(problem.start.len(), 0.0);
    for entry @ &(at, beta) in seed {
        start[at] = if was_at_bound(entry) {
            bound(at)
        } else if grows {
            beta * growth
        } else {
            beta
        };
    }
    problem.start = start;
}
