//! Candidate parameters: the grid that a recipe asks for, and a point's neighbours.

use svm::{Formulation, Kernel};

use super::fold::Fold;
use super::{Plan, Recipe};
use crate::error::{Error, Kind, Result};
use crate::input::Bounds;
use crate::model::{Candidate, KernelName, MachineType};

/// Where `search=auto` starts. Its ν are shares of the largest feasible one.
const COARSE_C: [f64; 5] = [0.125, 1.0, 8.0, 64.0, 512.0];
const COARSE_NU: [f64; 5] = [0.05, 0.15, 0.3, 0.5, 0.8];
const COARSE_GAMMA: [f64; 5] = [1.0 / 64.0, 1.0 / 16.0, 0.25, 1.0, 4.0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gamma {
    /// A multiple of 1 / (features × the variance of all entries).
    TimesScale(f64),
    /// 1 / features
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
}

/// Every combination of the values that apply.
pub fn points(
    recipe: &Recipe,
    kernels: &[KernelName],
    machine_type: MachineType,
    bounds: Bounds<'_>,
) -> Result<Vec<Point>> {
    fn axis<T: Copy + PartialEq>(
        applies: bool,
        given: Option<&[T]>,
        coarse: Option<&[T]>,
        default: T,
    ) -> Vec<T> {
        let mut values = Vec::new();
        // Past any limit on candidates, there is no need to look for more repeats.
        for &value in given.or(coarse).filter(|_| applies).unwrap_or(&[default]).iter().take(20_000)
        {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values
    }
    let auto = recipe.auto_search;
    let costs = axis(machine_type.has_c(), recipe.c.as_deref(), auto.then_some(&COARSE_C), 1.0);
    let nus = axis(
        machine_type.has_nu(),
        recipe.nu.as_deref(),
        (auto && machine_type == MachineType::NuSvc).then_some(&COARSE_NU),
        0.5,
    );
    let epsilons =
        axis(machine_type == MachineType::EpsilonSvr, recipe.epsilon.as_deref(), None, 0.1);
    if costs.contains(&f64::INFINITY)
        && (machine_type != MachineType::CSvc || kernels.contains(&KernelName::Sigmoid))
    {
        return Err(Error::option(
            "c",
            "can be `inf` only for `c_svc`, and not with the sigmoid kernel",
        ));
    }
    let mut points = Vec::new();
    for kernel in axis(true, Some(kernels), None, KernelName::Rbf) {
        let gammas = axis(
            kernel.has_gamma(),
            recipe.gamma.as_deref(),
            auto.then_some(&COARSE_GAMMA.map(Gamma::TimesScale)),
            Gamma::TimesScale(1.0),
        );
        let degrees = axis(kernel == KernelName::Poly, recipe.degree.as_deref(), None, 3);
        let count = [gammas.len(), degrees.len(), epsilons.len(), nus.len(), costs.len()]
            .into_iter()
            .fold(1, usize::saturating_mul);
        let (total, limit) = (count.saturating_add(points.len()), bounds.settings.max_candidates);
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
            let (c, nu, epsilon) =
                (costs[next(costs.len())], nus[next(nus.len())], epsilons[next(epsilons.len())]);
            Point {
                kernel,
                c,
                nu,
                epsilon,
                degree: degrees[next(degrees.len())],
                gamma: gammas[next(gammas.len())],
            }
        }));
    }
    Ok(points)
}

impl Point {
    pub fn kernel(&self, plan: &Plan, fold: &Fold<'_>) -> Kernel {
        let gamma = match self.gamma {
            _ if !self.kernel.has_gamma() => 0.0,
            Gamma::TimesScale(multiple) => multiple * fold.gamma_scale(),
            Gamma::Auto => 1.0 / fold.rows.width() as f64,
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
            ..Candidate::of_kernel(self.kernel(plan, fold))
        }
    }

    pub fn shares_kernel_with(&self, other: &Self) -> bool {
        (self.kernel, self.gamma, self.degree) == (other.kernel, other.gamma, other.degree)
    }

    /// The points one step away along the axes that `search=auto` is free to vary.
    pub fn neighbours(&self, plan: &Plan) -> Vec<Self> {
        let recipe = &plan.recipe;
        let steps = |free: bool| if free { &[0.5, 1.0, 2.0][..] } else { &[1.0] };
        let varies_nu = plan.data.machine_type == MachineType::NuSvc && recipe.nu.is_none();
        let varies_c = plan.data.machine_type.has_c() && recipe.c.is_none();
        let largest_nu = svm::largest_feasible_nu(&plan.data.class_totals(&plan.data.rows));
        let mut points = Vec::new();
        for gamma_step in steps(self.kernel.has_gamma() && recipe.gamma.is_none()) {
            let gamma = if let Gamma::TimesScale(multiple) = self.gamma {
                Gamma::TimesScale(multiple * gamma_step)
            } else {
                self.gamma
            };
            for step in steps(varies_c || varies_nu) {
                // Rounding makes a step there and back land on the same point.
                let nu = ((self.nu * step.sqrt() * 1e3).round() / 1e3).max(1e-3).min(largest_nu);
                points.push(if varies_nu && *step != 1.0 {
                    Self { gamma, nu, ..*self }
                } else {
                    Self { gamma, c: self.c * step, ..*self }
                });
            }
        }
        points
    }
}
