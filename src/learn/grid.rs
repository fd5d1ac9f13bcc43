//! Candidate parameters: the grid that a recipe asks for, and a point's neighbours.

use std::ops::RangeInclusive;

use svm::{Formulation, Kernel};

use super::column_weights::MOST_LEARNT;
use super::dataset::Dataset;
use super::fold::Fold;
use super::targets::Targets;
use super::{Plan, Recipe};
use crate::error::{Error, Kind, Result};
use crate::input::Bounds;
use crate::model::{Candidate, KernelName, MachineType, Scale, TargetTransform};

/// Where `search=auto` starts. Its ν are shares of the largest feasible one.
const FIRST_C: [f64; 2] = [1.0, 4.0];
const FIRST_LINEAR_C: [f64; 2] = [0.0625, 1.0];
const FIRST_NU: [f64; 3] = [0.15, 0.4, 0.8];
const FIRST_GAMMA: [f64; 3] = [0.125, 0.5, 4.0];
/// How far it may go. γ is a multiple of `scale`.
const C_RANGE: RangeInclusive<f64> = 1.0 / 256.0..=4096.0;
const GAMMA_RANGE: RangeInclusive<f64> = 1.0 / 1024.0..=256.0;
/// Below this the Laplace kernel is a straight line in the distance, and only C × γ counts.
const LEAST_LAPLACE_GAMMA: f64 = 1.0 / 16.0;
const EPSILON_RANGE: RangeInclusive<f64> = 0.02..=0.8;
/// Balancing classes that are more even than this changes too little to try.
const UNEVEN: f64 = 1.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gamma {
    /// A multiple of 1 / (features × the variance of all entries), or for Laplace of its root.
    TimesScale(f64),
    /// 1 / features, or for Laplace its root.
    Auto,
    Value(f64),
}

/// One candidate. What does not apply to it keeps its default.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub kernel: KernelName,
    pub gamma: Gamma,
    pub degree: u32,
    pub epsilon: f64,
    pub nu: f64,
    pub c: f64,
    pub log_target: bool,
    /// Whether the search balances its classes.
    pub balanced: bool,
    /// Its round of learnt column weights, from 1; 0 has those that were given.
    pub weighting: usize,
}

/// What candidates may differ in, beside the numbers that were not given.
pub struct Space {
    pub kernels: Vec<KernelName>,
    tries_log: bool,
    tries_balance: bool,
    pub learns_weights: bool,
}

impl Space {
    /// With `only_order_counts`, neither the metric nor the threshold minds where the boundary falls.
    pub fn new(recipe: &Recipe, data: &Dataset, only_order_counts: bool) -> Self {
        use KernelName::{Laplace, Linear, Rbf};
        let auto = recipe.auto_search;
        let usual: &[KernelName] =
            match (auto, data.has_only_text(), data.machine_type == MachineType::OneClass) {
                // A γ means something else to each kernel.
                _ if recipe.gamma.is_some() => &[Rbf],
                // Text has so many features that a plane separates it, and a curved boundary needs tuning.
                (false, true, false) => &[Linear],
                (false, ..) => &[Rbf],
                (true, _, true) => &[Rbf, Laplace],
                (true, true, false) => &[Linear, Rbf],
                (true, false, false) => &[Rbf, Laplace, Linear],
            };
        let totals = data.class_totals(&data.rows);
        let is_uneven = matches!(totals[..], [a, b] if a.max(b) >= UNEVEN * a.min(b));
        let has_logarithms = matches!(&data.targets, Targets::Values(values) if data.rows.iter().all(|&row| values[row as usize] >= 0.0));
        let is_unscaled = recipe.scale == Some(Scale::None) || recipe.is_precomputed();
        Self {
            kernels: recipe.kernels.clone().unwrap_or_else(|| usual.to_vec()),
            // A given ε counts in the units that the target has without a logarithm.
            tries_log: auto
                && has_logarithms
                && recipe.target_transform.is_none()
                && (recipe.epsilon.is_none() || recipe.scale_target.unwrap_or(!is_unscaled)),
            tries_balance: auto
                && only_order_counts
                && is_uneven
                && data.machine_type == MachineType::CSvc
                && !recipe.given.has("class_weight"),
            learns_weights: auto
                && recipe.column_weights.is_none()
                && !is_unscaled
                && (2..=MOST_LEARNT).contains(&data.count_used()),
        }
    }

    /// Every combination of the values that apply.
    pub fn points(
        &self,
        recipe: &Recipe,
        machine_type: MachineType,
        bounds: Bounds<'_>,
    ) -> Result<Vec<Point>> {
        let auto = recipe.auto_search;
        let nus = axis(
            machine_type.has_nu(),
            recipe.nu.as_deref(),
            (auto && !machine_type.has_c()).then_some(&FIRST_NU),
            0.5,
        );
        let epsilons =
            axis(machine_type == MachineType::EpsilonSvr, recipe.epsilon.as_deref(), None, 0.1);
        let is_hard = machine_type.has_c() && recipe.c.iter().flatten().any(|c| c.is_infinite());
        if is_hard
            && (machine_type != MachineType::CSvc || self.kernels.contains(&KernelName::Sigmoid))
        {
            return Err(Error::option(
                "c",
                "can be `inf` only for `c_svc`, and not with the sigmoid kernel",
            ));
        }
        let log_target =
            machine_type.regresses() && recipe.target_transform == Some(TargetTransform::Log);
        let mut points = Vec::new();
        for kernel in axis(true, Some(&self.kernels), None, KernelName::Rbf) {
            let first_costs = if kernel == KernelName::Linear { &FIRST_LINEAR_C } else { &FIRST_C };
            let costs =
                axis(machine_type.has_c(), recipe.c.as_deref(), auto.then_some(first_costs), 1.0);
            let gammas = axis(
                kernel.has_gamma(),
                recipe.gamma.as_deref(),
                auto.then_some(&FIRST_GAMMA.map(Gamma::TimesScale)),
                Gamma::TimesScale(1.0),
            );
            let degrees = axis(kernel == KernelName::Poly, recipe.degree.as_deref(), None, 3);
            let count = [gammas.len(), degrees.len(), epsilons.len(), nus.len(), costs.len()]
                .into_iter()
                .fold(1, usize::saturating_mul);
            let (total, limit) =
                (count.saturating_add(points.len()), bounds.settings.max_candidates);
            if total > limit.max(1) {
                return Err(Error::past_limit(
                    Kind::Unusable,
                    "too_many_candidates",
                    format!("the grid has {total} candidates"),
                    "max_candidates",
                    limit,
                ));
            }
            points.extend((0..count).map(|mut rest| {
                let mut next = |len: usize| {
                    let digit = rest % len;
                    rest /= len;
                    digit
                };
                let (c, nu, epsilon) = (
                    costs[next(costs.len())],
                    nus[next(nus.len())],
                    epsilons[next(epsilons.len())],
                );
                let (degree, gamma) = (degrees[next(degrees.len())], gammas[next(gammas.len())]);
                Point {
                    kernel,
                    c,
                    nu,
                    epsilon,
                    degree,
                    gamma,
                    log_target,
                    balanced: self.tries_balance,
                    weighting: 0,
                }
            }));
        }
        Ok(points)
    }
}

/// The values that were given, or else those that a search starts from, each once.
fn axis<T: Copy + PartialEq>(
    applies: bool,
    given: Option<&[T]>,
    first: Option<&[T]>,
    default: T,
) -> Vec<T> {
    let mut values = Vec::new();
    // Past any limit on candidates, there is no need to look for more repeats.
    for &value in given.or(first).filter(|_| applies).unwrap_or(&[default]).iter().take(20_000) {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

impl Point {
    pub fn kernel(&self, plan: &Plan, fold: &Fold<'_>) -> Kernel {
        let for_kernel = |squared: f64| {
            if self.kernel == KernelName::Laplace { squared.sqrt() } else { squared }
        };
        let gamma = match self.gamma {
            _ if !self.kernel.has_gamma() => 0.0,
            Gamma::TimesScale(multiple) => multiple * for_kernel(fold.gamma_scale()),
            Gamma::Auto => for_kernel(1.0 / fold.rows.width() as f64),
            Gamma::Value(gamma) => gamma,
        };
        self.kernel.with(gamma, plan.recipe.coef0.unwrap_or(0.0), self.degree)
    }

    pub fn formulation(&self, machine_type: MachineType) -> Formulation {
        let Self { c, nu, epsilon, .. } = *self;
        match machine_type {
            MachineType::CSvc => Formulation::CSvc { c },
            MachineType::NuSvc => Formulation::NuSvc { nu },
            MachineType::EpsilonSvr => Formulation::EpsilonSvr { c, epsilon },
            MachineType::NuSvr => Formulation::NuSvr { c, nu },
            MachineType::OneClass => Formulation::OneClass { nu },
        }
    }

    /// The values that apply, with γ as a number.
    pub fn resolve(&self, plan: &Plan, fold: &Fold<'_>) -> Candidate {
        Candidate {
            c: plan.data.machine_type.has_c().then_some(self.c.into()),
            nu: plan.data.machine_type.has_nu().then_some(self.nu),
            epsilon: (plan.data.machine_type == MachineType::EpsilonSvr).then_some(self.epsilon),
            target_transform: self.log_target.then_some(TargetTransform::Log),
            ..Candidate::of_kernel(self.kernel(plan, fold))
        }
    }

    /// Whether one trainer can fit both.
    pub fn shares_trainer_with(&self, other: &Self) -> bool {
        *self == Self { c: self.c, nu: self.nu, epsilon: self.epsilon, ..*other }
    }

    /// The points whose γ or cost is a factor `step` away, where `search=auto` is free to vary those.
    pub fn neighbours(self, plan: &Plan, step: f64) -> impl Iterator<Item = Self> {
        // A wider kernel with a higher cost is much the same model, so good points lie along that ridge.
        const MOVES: [(i32, i32); 6] = [(0, -1), (0, 1), (-1, 0), (1, 0), (-1, 1), (1, -1)];
        let moved = move |(gamma, cost): (i32, i32)| {
            self.with_gamma_times(plan, step.powi(gamma))?.with_cost_times(plan, step.powi(cost))
        };
        MOVES.into_iter().filter_map(moved)
    }

    /// The points that treat the target otherwise, where the search may: by ε, a logarithm or balance.
    pub fn variants(self, plan: &Plan, step: f64) -> impl Iterator<Item = Self> {
        let Space { tries_log, tries_balance, .. } = plan.space;
        let twin = Self {
            log_target: self.log_target ^ tries_log,
            balanced: self.balanced ^ tries_balance,
            ..self
        };
        let varies_epsilon =
            plan.data.machine_type == MachineType::EpsilonSvr && plan.recipe.epsilon.is_none();
        let epsilons = [self.epsilon / step, self.epsilon * step]
            .into_iter()
            .filter(move |epsilon| varies_epsilon && EPSILON_RANGE.contains(epsilon));
        epsilons.map(move |epsilon| Self { epsilon, ..self }).chain((twin != self).then_some(twin))
    }

    fn with_gamma_times(self, plan: &Plan, factor: f64) -> Option<Self> {
        match self.gamma {
            _ if factor == 1.0 => Some(self),
            Gamma::TimesScale(multiple)
                if self.kernel.has_gamma() && plan.recipe.gamma.is_none() =>
            {
                (GAMMA_RANGE.contains(&(multiple * factor))
                    && (self.kernel != KernelName::Laplace
                        || multiple * factor >= LEAST_LAPLACE_GAMMA))
                    .then_some(Self { gamma: Gamma::TimesScale(multiple * factor), ..self })
            }
            _ => None,
        }
    }

    /// Without a C, a smaller ν is the higher cost.
    fn with_cost_times(self, plan: &Plan, factor: f64) -> Option<Self> {
        let (recipe, data) = (&plan.recipe, &plan.data);
        if factor == 1.0 {
            Some(self)
        } else if data.machine_type.has_c() {
            (recipe.c.is_none() && C_RANGE.contains(&(self.c * factor)))
                .then_some(Self { c: self.c * factor, ..self })
        } else {
            // Rounding makes a step there and back land on the same point.
            let nu = ((self.nu / factor.powf(0.4) * 1e3).round() / 1e3).max(1e-3);
            (recipe.nu.is_none() && nu < svm::largest_feasible_nu(&data.class_totals(&data.rows)))
                .then_some(Self { nu, ..self })
        }
    }
}
