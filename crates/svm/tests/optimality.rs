//! Seeded properties: every solution meets the KKT conditions when they are recomputed in plain
//! `f64`, whichever path the solver took.

use fastrand::Rng;
use widelane_svm::{
    Budget, Control, Error, Fit, Formulation, Kernel, Precision, Predictor, Rows, SparseRows,
    Targets, Trainer, TrainingSet,
};

#[derive(Clone)]
struct Data {
    x: Vec<Vec<f64>>,
    labels: Vec<u32>,
    values: Vec<f64>,
    weights: Vec<f64>,
    /// Added to every feature of the rows that the solver gets.
    offset: f64,
}

impl Data {
    /// A tenth of the rows repeat an earlier one, with a label of their own.
    fn new(seed: u64, len: usize, width: usize, density: f64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut x: Vec<Vec<f64>> = Vec::new();
        for row in 0..len {
            // Multiples of 2⁻¹⁰ survive an offset of 1e9 exactly.
            let fresh = (0..width)
                .map(|_| {
                    if random.f64() < density {
                        f64::from(random.i32(-2048..2048)) / 1024.0
                    } else {
                        0.0
                    }
                })
                .collect();
            x.push(if row % 10 == 9 { x[random.usize(..row)].clone() } else { fresh });
        }
        let signal = |row: &Vec<f64>| {
            row.iter().step_by(2).sum::<f64>() / (width as f64 * density).sqrt() + row[1].sin()
        };
        let values: Vec<f64> = x.iter().map(|row| signal(row) + random.f64() - 0.5).collect();
        let labels =
            values.iter().map(|&value| u32::from((value > 0.0) != (random.f64() < 0.05))).collect();
        Self {
            x,
            labels,
            values,
            weights: (0..len).map(|_| [0.5, 1.0, 2.0][random.usize(..3)]).collect(),
            offset: 0.0,
        }
    }

    fn with_flags(mut self) -> Self {
        self.x.iter_mut().flatten().for_each(|value| *value = f64::from(*value > 0.0));
        self
    }

    fn rows(&self) -> Rows {
        Rows::dense(
            self.x.len(),
            self.x[0].len(),
            self.x.iter().flatten().map(|value| value + self.offset).collect::<Vec<f64>>(),
        )
    }

    fn set<'a>(&'a self, rows: &'a Rows, formulation: Formulation) -> TrainingSet<'a> {
        let targets = match formulation {
            Formulation::CSvc { .. } | Formulation::NuSvc { .. } => {
                Targets::Classes { labels: &self.labels, count: 2 }
            }
            Formulation::OneClass { .. } => Targets::None,
            _ => Targets::Values(&self.values),
        };
        TrainingSet { rows, targets, weights: &self.weights }
    }

    fn fit(
        &self,
        kernel: Kernel,
        formulation: Formulation,
        tol: f64,
        control: &Control,
    ) -> Result<Fit, Error> {
        Trainer::new(self.set(&self.rows(), formulation), kernel, 1, control)?.fit(formulation, tol)
    }

    /// Starting from each precision.
    fn check(&self, kernel: Kernel, formulation: Formulation, tol: f64) {
        for precision in Precision::ALL {
            let context = format!(
                "{} rows, {kernel:?}, {formulation:?}, tol {tol}, {precision:?}",
                self.x.len()
            );
            let mut control = Control::default();
            control.first_precision = Some(precision);
            self.check_fit(
                self.fit(kernel, formulation, tol, &control).expect(&context),
                formulation,
                tol,
            );
        }
    }

    fn check_fit(&self, fit: Fit, formulation: Formulation, tol: f64) {
        let context =
            format!("{} rows, {:?}, {formulation:?}, tol {tol}", self.x.len(), fit.svm.kernel);
        let mut beta = vec![0.0; self.x.len()];
        fit.svm.machines[0]
            .terms
            .iter()
            .for_each(|&(at, term)| beta[fit.svm.support_rows[at as usize] as usize] = term);
        let sum = |row: &Vec<f64>| {
            self.x
                .iter()
                .zip(&beta)
                .filter(|(_, beta)| **beta != 0.0)
                .map(|(x, beta)| beta * plain(fit.svm.kernel, x, row))
                .sum()
        };
        let sums: Vec<f64> = self.x.iter().map(sum).collect();
        let (total, size, weight) = (
            beta.iter().sum::<f64>(),
            beta.iter().map(|beta| beta.abs()).sum::<f64>(),
            self.weights.iter().sum::<f64>(),
        );
        let tube = fit.tube.unwrap_or(0.0);

        // With the bias b, a variable that can rise needs score ≤ b, and one that can fall ≥ b.
        let (mut rising, mut falling) = (f64::MIN, f64::MAX);
        for (row, (&beta, sum)) in beta.iter().zip(&sums).enumerate() {
            let y = 2.0 * f64::from(self.labels[row]) - 1.0;
            let (c, sides): (f64, &[(f64, f64)]) = match formulation {
                Formulation::CSvc { c } => (c, &[(y, y)]),
                Formulation::NuSvc { nu } => (size / (nu * weight), &[(y, y)]),
                Formulation::OneClass { .. } => (1.0, &[(1.0, 0.0)]),
                Formulation::EpsilonSvr { c, .. } | Formulation::NuSvr { c, .. } => {
                    (c, &[(1.0, self.values[row] - tube), (-1.0, self.values[row] + tube)])
                }
            };
            let bound = c * self.weights[row];
            assert!(
                beta.abs() <= bound * (1.0 + 1e-9)
                    && (sides.len() == 2 || beta * sides[0].0 >= 0.0),
                "{context}: row {row} is out of bounds"
            );
            for &(sign, target) in sides {
                let alpha = (sign * beta).max(0.0);
                let (can_grow, can_shrink) = (alpha < bound * (1.0 - 1e-9), alpha > 0.0);
                let (can_rise, can_fall) =
                    if sign > 0.0 { (can_grow, can_shrink) } else { (can_shrink, can_grow) };
                rising = if can_rise { rising.max(target - sum) } else { rising };
                falling = if can_fall { falling.min(target - sum) } else { falling };
            }
        }
        // The ν types meet `tol` within each sign.
        let has_two_signs =
            matches!(formulation, Formulation::NuSvc { .. } | Formulation::NuSvr { .. });
        let signs = if has_two_signs { 2.0 } else { 1.0 };
        let (allowed, reported) = (signs * tol, signs * fit.summary.gap);
        assert!(reported <= allowed, "{context}: the reported gap is {reported}");
        // These sums are plain `f64`, and have an error of their own.
        let own_error = 1e-14
            + 1e-15
                * size
                * self.x.iter().map(|x| plain(fit.svm.kernel, x, x).abs()).fold(0.0, f64::max);
        assert!(
            rising - falling <= reported + own_error,
            "{context}: the gap is {}, not {reported}",
            rising - falling
        );

        let expected_total =
            if let Formulation::OneClass { nu } = formulation { nu * weight } else { 0.0 };
        assert!(
            (total - expected_total).abs() <= 1e-9 * size,
            "{context}: the coefficients sum to {total}"
        );

        let values =
            Predictor::new(fit.svm).predict(&self.rows(), &Control::default()).unwrap().values;
        let (bias, accuracy) =
            (values[0] - sums[0], 2e-4 * sums.iter().fold(1.0, |scale, sum| sum.abs().max(scale)));
        assert!(
            values.iter().zip(&sums).all(|(value, sum)| (value - sum - bias).abs() <= accuracy),
            "{context}: predictions stray from the sums"
        );
        let slack = 2.0 * allowed + accuracy;
        assert!(
            rising - slack <= bias && bias <= falling + slack,
            "{context}: b = {bias} is outside [{rising}, {falling}]"
        );
    }
}

fn plain(kernel: Kernel, x: &[f64], z: &[f64]) -> f64 {
    let dot = || x.iter().zip(z).map(|(x, z)| x * z).sum::<f64>();
    match kernel {
        Kernel::Linear | Kernel::Precomputed => dot(),
        Kernel::Poly { gamma, coef0, degree } => (gamma * dot() + coef0).powi(degree as i32),
        Kernel::Rbf { gamma } => {
            (-gamma * x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum::<f64>()).exp()
        }
        Kernel::Laplace { gamma } => {
            (-gamma * x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum::<f64>().sqrt()).exp()
        }
        Kernel::Sigmoid { gamma, coef0 } => (gamma * dot() + coef0).tanh(),
    }
}

const RBF: Kernel = Kernel::Rbf { gamma: 0.4 };
const KERNELS: [Kernel; 5] = [
    Kernel::Laplace { gamma: 0.5 },
    Kernel::Linear,
    RBF,
    Kernel::Poly { gamma: 0.3, coef0: 1.0, degree: 3 },
    Kernel::Sigmoid { gamma: 0.05, coef0: -0.2 },
];

#[test]
fn c_svc_is_optimal_from_tiny_to_huge_c() {
    for (seed, len) in [(1, 12), (2, 60), (3, 350)] {
        let data = Data::new(seed, len, 4, 1.0);
        for kernel in KERNELS {
            for c in [1e-3, 1.0, 1e3, 1e6] {
                data.check(kernel, Formulation::CSvc { c }, 1e-3);
                data.check(kernel, Formulation::CSvc { c }, 1e-6);
            }
        }
    }
}

#[test]
fn every_type_is_optimal_on_dense_and_sparse_rows() {
    for data in [
        Data::new(4, 40, 3, 1.0),
        Data::new(5, 500, 6, 1.0),
        Data::new(6, 400, 40, 0.15),
        Data::new(23, 300, 12, 1.0).with_flags(),
    ] {
        for (kernel, tol) in KERNELS.into_iter().flat_map(|kernel| [(kernel, 1e-3), (kernel, 1e-6)])
        {
            data.check(kernel, Formulation::NuSvc { nu: 0.6 }, tol);
            data.check(kernel, Formulation::OneClass { nu: 0.15 }, tol);
            for c in [1e-3, 1.0, 300.0] {
                data.check(kernel, Formulation::EpsilonSvr { c, epsilon: 0.2 }, tol);
                data.check(kernel, Formulation::NuSvr { c, nu: 0.3 }, tol);
            }
        }
    }
}

#[test]
fn columns_offset_by_a_billion_change_nothing() {
    for len in [30, 400] {
        let data = Data { offset: 1e9, ..Data::new(7, len, 3, 1.0) };
        for (kernel, tol) in
            [(Kernel::Linear, 1e-3), (Kernel::Linear, 1e-6), (RBF, 1e-3), (RBF, 1e-6)]
        {
            data.check(kernel, Formulation::CSvc { c: 10.0 }, tol);
            data.check(kernel, Formulation::EpsilonSvr { c: 10.0, epsilon: 0.1 }, tol);
        }
    }
}

#[test]
fn large_problems_are_optimal_after_shrinking_with_any_cache() {
    let (narrow, wide, text) =
        (Data::new(8, 4000, 4, 1.0), Data::new(9, 3600, 300, 1.0), Data::new(10, 900, 900, 0.02));
    narrow.check(RBF, Formulation::CSvc { c: 30.0 }, 1e-3);
    narrow.check(RBF, Formulation::NuSvr { c: 3.0, nu: 0.2 }, 1e-3);
    narrow.check(Kernel::Linear, Formulation::CSvc { c: 1.0 }, 1e-3);
    narrow.check(Kernel::Linear, Formulation::EpsilonSvr { c: 1.0, epsilon: 0.3 }, 1e-3);
    text.check(Kernel::Rbf { gamma: 0.03 }, Formulation::CSvc { c: 10.0 }, 1e-3);
    for cache_bytes in [0, 12_000_000, 1 << 30] {
        let (mut control, formulation) = (Control::default(), Formulation::CSvc { c: 3.0 });
        control.cache_bytes = cache_bytes;
        wide.check_fit(
            wide.fit(Kernel::Rbf { gamma: 0.001 }, formulation, 1e-3, &control).unwrap(),
            formulation,
            1e-3,
        );
        assert_eq!(control.memory.used(), 0);
    }
}

#[test]
fn a_fit_that_starts_from_the_last_one_is_as_optimal() {
    let (data, control) = (Data::new(11, 500, 100, 1.0), Control::default());
    let rows = data.rows();
    let kinds: [fn(f64) -> Formulation; 3] = [
        |c| Formulation::CSvc { c },
        |c| Formulation::EpsilonSvr { c, epsilon: 0.1 },
        |c| Formulation::NuSvr { c, nu: 0.4 },
    ];
    for kind in kinds {
        let mut trainer =
            Trainer::new(data.set(&rows, kind(1.0)), Kernel::Rbf { gamma: 0.004 }, 4, &control)
                .unwrap();
        for c in [0.1, 0.7, 10.0, 2.0] {
            data.check_fit(trainer.fit(kind(c), 1e-3).unwrap(), kind(c), 1e-3);
        }
    }
}

#[test]
fn the_model_depends_neither_on_threads_nor_on_how_rows_are_stored() {
    for data in [
        Data::new(12, 4000, 5, 1.0),
        Data::new(13, 3500, 300, 1.0),
        Data::new(14, 1500, 50, 0.1),
        Data::new(24, 3500, 60, 0.4).with_flags(),
    ] {
        let mut sparse = SparseRows::new(data.x[0].len());
        for row in &data.x {
            (0..).zip(row).for_each(|(feature, &value)| sparse.push(feature, value));
            sparse.end_row();
        }
        let machines = |rows: Rows, threads: usize, kernel: Kernel| {
            let (formulation, control) = (Formulation::CSvc { c: 2.0 }, Control::default());
            let fit = || {
                Trainer::new(data.set(&rows, formulation), kernel, 1, &control)
                    .unwrap()
                    .fit(formulation, 1e-3)
                    .unwrap()
            };
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(fit)
                .svm
                .machines
        };
        for kernel in [Kernel::Linear, Kernel::Rbf { gamma: 0.02 }] {
            assert!(
                machines(data.rows(), 1, kernel)
                    == machines(Rows::Sparse(sparse.clone()), 5, kernel),
                "{kernel:?}"
            );
        }
    }
}

#[test]
fn a_row_scores_alike_alone_and_in_a_batch() {
    for (data, c) in [(Data::new(15, 1500, 64, 1.0), 1.0), (Data::new(16, 1500, 4, 1.0), 1e4)] {
        let (rows, control, kernel) =
            (data.rows(), Control::default(), Kernel::Rbf { gamma: 0.03 });
        let svm = data.fit(kernel, Formulation::CSvc { c }, 1e-3, &control).unwrap().svm;
        let predictor = Predictor::new(svm.clone());
        let answers = predictor.predict(&rows, &control).unwrap();
        assert_eq!(predictor.classify(&rows, &control).unwrap(), answers.classes);
        let batch = answers.values;
        for row in (0..1500).step_by(37) {
            let terms = svm.machines[0].terms.iter().map(|&(at, term)| {
                term * plain(kernel, &data.x[svm.support_rows[at as usize] as usize], &data.x[row])
            });
            let exact = terms.sum::<f64>() + svm.machines[0].bias;
            let alone = predictor.predict(&rows.select(&[row as u32]), &control).unwrap().values[0];
            assert!(
                (alone - exact).abs() < 1e-4 && (batch[row] - exact).abs() < 1e-4,
                "{alone} and {} are not {exact}",
                batch[row]
            );
        }
    }
}

#[test]
fn classes_alone_are_the_same_even_on_the_boundary() {
    let (data, control) = (Data::new(22, 3000, 4, 1.0), Control::default());
    let predictor = Predictor::new(
        data.fit(Kernel::Rbf { gamma: 0.1 }, Formulation::CSvc { c: 300.0 }, 1e-3, &control)
            .unwrap()
            .svm,
    );
    // Bisecting between two classes leads to rows that only `f64` can place.
    let (mut ends, mut close) = ([-2.0, 2.0], Vec::new());
    for _ in 0..35 {
        let row = [(ends[0] + ends[1]) / 2.0; 4];
        let class =
            predictor.predict(&Rows::dense(1, 4, row.to_vec()), &control).unwrap().classes[0];
        ends[class as usize] = row[0];
        close.extend(row);
    }
    let rows = Rows::dense(35, 4, close);
    let answers = predictor.predict(&rows, &control).unwrap();
    assert!(answers.values[34].abs() < 1e-7);
    assert_eq!(predictor.classify(&rows, &control).unwrap(), answers.classes);
}

#[test]
fn many_classes_are_found_alone_as_by_a_vote_and_with_shared_values_as_without() {
    for width in [6, 150] {
        let data = Data::new(25, 1200, width, 1.0);
        let labels: Vec<u32> =
            data.values.iter().map(|value| (3.0 * value + 6.0).clamp(0.0, 11.0) as u32).collect();
        let (rows, later) = (data.rows(), Data::new(26, 2000, width, 1.0).rows());
        let set = TrainingSet {
            rows: &rows,
            targets: Targets::Classes { labels: &labels, count: 12 },
            weights: &data.weights,
        };
        let [shared, apart] = [1 << 30, 1 << 20].map(|cache_bytes| {
            let mut control = Control::default();
            control.cache_bytes = cache_bytes;
            let mut trainer =
                Trainer::new(set, Kernel::Rbf { gamma: 1.0 / width as f64 }, 3, &control).unwrap();
            let predictor =
                Predictor::new(trainer.fit(Formulation::CSvc { c: 5.0 }, 1e-5).unwrap().svm);
            let values = predictor.decision_values(&later, 0..20).unwrap();
            assert_eq!(
                predictor.classify(&later, &control).unwrap(),
                predictor.predict(&later, &control).unwrap().classes
            );
            (values, control.progress().kernel_values)
        });
        assert!(shared.0.iter().zip(&apart.0).all(|(shared, apart)| (shared - apart).abs() < 3e-4));
        assert!(width < 100 || shared.1 < apart.1);
    }
}

#[test]
fn repeated_rows_cost_no_more_kernel_values_than_the_distinct_ones() {
    let mut data = Data::new(27, 1500, 4, 1.0).with_flags();
    data.values.iter_mut().for_each(|value| *value = value.round());
    for formulation in [
        Formulation::CSvc { c: 2.0 },
        Formulation::NuSvc { nu: 0.9 },
        Formulation::EpsilonSvr { c: 2.0, epsilon: 0.1 },
        Formulation::NuSvr { c: 2.0, nu: 0.5 },
        Formulation::OneClass { nu: 0.3 },
    ] {
        let control = Control::default();
        data.check_fit(data.fit(RBF, formulation, 1e-3, &control).unwrap(), formulation, 1e-3);
        assert!(control.progress().kernel_values < 60_000, "{formulation:?}");
    }
}

#[test]
fn outlying_support_vectors_leave_every_decision_value_accurate() {
    let mut data = Data::new(28, 1500, 4, 1.0);
    data.x.iter_mut().step_by(300).for_each(|row| row.iter_mut().for_each(|value| *value += 70.0));
    data.check(RBF, Formulation::EpsilonSvr { c: 10.0, epsilon: 0.1 }, 1e-3);
}

#[test]
fn one_class_flags_at_most_a_share_nu() {
    let data = Data { weights: vec![1.0; 600], ..Data::new(17, 600, 3, 1.0) };
    for nu in [1e-9, 1e-4, 0.002, 0.05, 0.5, 1.0] {
        let svm =
            data.fit(RBF, Formulation::OneClass { nu }, 1e-3, &Control::default()).unwrap().svm;
        let classes =
            Predictor::new(svm).predict(&data.rows(), &Control::default()).unwrap().classes;
        let flagged = classes.iter().filter(|&&class| class == 0).count() as f64;
        assert!(
            flagged <= nu * 600.0 && flagged >= nu * 600.0 / 2.0 - 30.0,
            "nu {nu} flags {flagged}"
        );
    }
}

#[test]
fn a_hard_margin_is_found_or_refused() {
    let (hard, control) = (Formulation::CSvc { c: f64::INFINITY }, Control::default());
    for (seed, len) in [(18, 25), (19, 300), (20, 3000)] {
        let mut data = Data::new(seed, len, 4, 1.0);
        data.labels[9] = 1 - data.labels[data.x.iter().position(|row| *row == data.x[9]).unwrap()];
        for kernel in &KERNELS[..3] {
            assert_eq!(
                data.fit(*kernel, hard, 1e-3, &control).err(),
                Some(Error::NotSeparable),
                "{len} rows, {kernel:?}"
            );
        }
        data.labels = data.x.iter().map(|row| u32::from(row[0] + row[1] > 0.3)).collect();
        KERNELS[..3].iter().for_each(|&kernel| data.check(kernel, hard, 1e-3));
    }
}

#[test]
fn work_stops_when_cancelled_or_out_of_memory() {
    let (data, formulation) = (Data::new(21, 500, 4, 1.0), Formulation::CSvc { c: 1.0 });
    let cancelled = Control::default();
    cancelled.cancel();
    assert_eq!(data.fit(RBF, formulation, 1e-3, &cancelled).err(), Some(Error::Cancelled));
    assert!(matches!(
        data.fit(RBF, formulation, 1e-3, &Control::new(Budget::new(20_000))),
        Err(Error::OutOfMemory(_))
    ));
}
