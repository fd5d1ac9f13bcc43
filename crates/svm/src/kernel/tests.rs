//! The operator at every SIMD level that this CPU offers, against a plain loop.

use pulp::Arch;

use super::simd::{FORCED_ARCH, Real, padded};
use super::*;
use crate::{Control, Formulation, Precision, Row, Rows, Targets, Trainer, TrainingSet};

const KERNELS: [Kernel; 5] = [
    Kernel::Laplace { gamma: 0.3 },
    Kernel::Linear,
    Kernel::Poly { gamma: 0.05, coef0: 1.0, degree: 5 },
    Kernel::Rbf { gamma: 0.03 },
    Kernel::Sigmoid { gamma: 0.1, coef0: -0.5 },
];

/// Runs `check` once for each level, on a thread that is held to it.
fn at_every_level(check: impl Fn() + Sync) {
    let mut levels = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(pulp::x86::V4::try_new().and(pulp::x86::V3::try_new()).map(Arch::V3));
    for level in levels {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .start_handler(move |_| FORCED_ARCH.set(Some(level)));
        pool.build().unwrap().install(&check);
    }
}

/// Feature `j` is set in a share `density(j)` of the rows.
fn random_rows(len: usize, width: usize, density: impl Fn(usize) -> f64) -> Rows {
    let mut random = fastrand::Rng::with_seed((len * width) as u64);
    let value =
        |at: usize| if random.f64() < density(at % width) { 2.0 * random.f64() - 0.7 } else { 0.0 };
    Rows::dense(len, width, (0..len * width).map(value).collect::<Vec<f64>>())
}

/// The features from `first` on become 1 where they are set.
fn with_flags(rows: &Rows, first: usize) -> Rows {
    let value =
        |row: Row<'_>, at| if at < first { row.get(at) } else { f64::from(row.get(at) != 0.0) };
    let values = rows.iter().flat_map(|row| (0..rows.width()).map(move |at| value(row, at)));
    Rows::dense(rows.len(), rows.width(), values.collect::<Vec<f64>>())
}

fn plain(kernel: Kernel, x: Row<'_>, z: Row<'_>) -> f64 {
    let pairs = || (0..x.width()).map(|at| (x.get(at), z.get(at)));
    let dot: f64 = pairs().map(|(x, z)| x * z).sum();
    match kernel {
        Kernel::Linear | Kernel::Precomputed => dot,
        Kernel::Poly { gamma, coef0, degree } => (gamma * dot + coef0).powi(degree as i32),
        Kernel::Rbf { gamma } => {
            (-gamma * pairs().map(|(x, z)| (x - z).powi(2)).sum::<f64>()).exp()
        }
        Kernel::Laplace { gamma } => {
            (-gamma * pairs().map(|(x, z)| (x - z).powi(2)).sum::<f64>().sqrt()).exp()
        }
        Kernel::Sigmoid { gamma, coef0 } => (gamma * dot + coef0).tanh(),
    }
}

fn check_operator<T: Real>(
    rows: &Rows,
    kernel: Kernel,
    precision: Precision,
    streamed: &[u32],
    tolerance: f64,
) {
    let (layout, control) = (Layout::new(rows, kernel, false), Control::default());
    if !layout.allows(precision) {
        return;
    }
    let samples = Samples::<T>::all(&layout, precision, rows);
    let panels = Panels::pack(&layout, &samples, &samples.indices());
    let operator = Operator { layout: &layout, samples: &samples, panels: &panels };
    let sets = [1, 7].map(|step| {
        (0..rows.len() as u32).step_by(step).map(|column| (column, f64::from(column % 5) - 2.0))
    });
    let mut sums = vec![0.0; streamed.len() * 2];
    operator
        .add_sums(streamed, &Weights::new(sets.clone().into_iter()), &mut sums, &control)
        .unwrap();
    let matrix = operator.matrix(streamed, &control).unwrap();
    for ((&row, line), sums) in
        streamed.iter().zip(matrix.chunks(padded(rows.len()))).zip(sums.chunks(2))
    {
        let expected: Vec<f64> =
            rows.iter().map(|column| plain(kernel, rows.row(row as usize), column)).collect();
        let scale = expected.iter().fold(1.0, |scale, value| value.abs().max(scale));
        for (value, expected) in line.iter().zip(&expected) {
            assert!(
                (value.f64() - expected).abs() <= tolerance * scale,
                "{kernel:?}: {} is not {expected}",
                value.f64()
            );
        }
        for (sum, set) in sums.iter().zip(sets.clone()) {
            let expected: f64 =
                set.map(|(column, weight)| weight * expected[column as usize]).sum();
            assert!(
                (sum - expected).abs() <= 30.0 * tolerance * scale,
                "{kernel:?}: the sum {sum} is not {expected}"
            );
        }
    }
}

#[test]
fn tiles_and_sums_match_a_plain_loop() {
    let narrow = random_rows(301, 5, |_| 1.0);
    let deep = random_rows(275, 70, |_| 1.0);
    let one_hot = random_rows(113, 90, |_| 0.1);
    let text = random_rows(2100, 600, |feature| if feature < 8 { 0.4 } else { 0.01 });
    // Numbers, flags and postings together, and then more flags in a row than a byte can count.
    let mixed =
        with_flags(&random_rows(300, 2000, |feature| if feature < 60 { 0.3 } else { 0.005 }), 10);
    let flags = with_flags(&random_rows(150, 330, |_| 0.8), 0);
    let sections = |rows: &Rows| {
        let layout = Layout::new(rows, KERNELS[0], false);
        [layout.head, layout.flags.len(), layout.tail.len()].map(|len| len > 0)
    };
    assert_eq!(
        [&text, &mixed, &flags].map(sections),
        [[true, false, true], [true; 3], [false, true, false]]
    );
    at_every_level(|| {
        for rows in [&narrow, &deep, &one_hot, &text, &mixed, &flags] {
            let many: Vec<u32> = (0..if rows.stored() < 30_000 { 101 } else { 18 }).collect();
            for (kernel, streamed) in
                KERNELS.into_iter().flat_map(|kernel| [(kernel, &many[..]), (kernel, &[9])])
            {
                check_operator::<f32>(rows, kernel, Precision::I16, streamed, 3e-4);
                check_operator::<f32>(rows, kernel, Precision::F32, streamed, 3e-6);
                check_operator::<f64>(rows, kernel, Precision::F64, streamed, 1e-13);
            }
        }
    });
}

#[test]
fn laplace_keeps_the_distances_of_near_copies() {
    for (width, density) in [(5, 1.0), (70, 1.0), (90, 0.1), (3000, 0.004)] {
        let originals = random_rows(40, width, |_| density);
        let copy = |at: usize| {
            let mut row = originals.row(at % 40).to_dense(width);
            row[at % 3] += [0.0, 0.0, 1e-4, 1e-3, 1e-2, 0.1][at / 40];
            row
        };
        let rows = Rows::dense(240, width, (0..240).flat_map(copy).collect::<Vec<f64>>());
        let streamed: Vec<u32> = (0..240).step_by(19).collect();
        at_every_level(|| {
            check_operator::<f32>(
                &rows,
                Kernel::Laplace { gamma: 0.3 },
                Precision::F32,
                &streamed,
                1e-5,
            );
            check_operator::<f32>(
                &rows,
                Kernel::Laplace { gamma: 0.3 },
                Precision::I16,
                &streamed,
                3e-4,
            );
        });
    }
}

#[test]
fn rows_far_apart_beside_the_kernel_width_keep_their_distances() {
    let times: Vec<f64> = (0..40).map(|at| 1e9 * f64::from(at % 2) + f64::from(at)).collect();
    at_every_level(|| {
        check_operator::<f64>(
            &Rows::dense(40, 1, times.clone()),
            Kernel::Rbf { gamma: 0.01 },
            Precision::F64,
            &[0, 1, 20],
            1e-9,
        )
    });
}

#[test]
fn the_solver_reaches_one_optimum_at_every_level() {
    let rows = random_rows(400, 4, |_| 1.0);
    let labels: Vec<u32> =
        rows.iter().map(|row| u32::from(row.get(0) * row.get(1) > 0.3 * row.get(2))).collect();
    let set = TrainingSet {
        rows: &rows,
        targets: Targets::Classes { labels: &labels, count: 2 },
        weights: &[1.0; 400],
    };
    let objective = || {
        let control = Control::default();
        Trainer::new(set, Kernel::Rbf { gamma: 1.0 }, 1, &control)
            .unwrap()
            .fit(Formulation::CSvc { c: 10.0 }, 1e-3)
            .unwrap()
            .summary
            .objective
    };
    let best = objective();
    at_every_level(|| assert!((objective() / best - 1.0).abs() < 1e-5));
}

/// Rows that reach the limits of a sum: parallel ones, opposite ones, a lone value, and zeros.
#[test]
fn integer_products_are_the_same_at_every_level_and_never_overflow() {
    for width in [1, 2, 63, 64, 65, 200] {
        let value = |row: usize, at: usize| match row {
            0 | 1 => 1e3 * (1.0 - 2.0 * row as f64),
            2 => f64::from(at == 0),
            3 => 0.0,
            _ => ((row * at) as f64).sin() * (row as f64).exp(),
        };
        let rows =
            Rows::from(ndarray::Array2::from_shape_fn((9, width), |(row, at)| value(row, at)));
        let (kernel, all) =
            (Kernel::Poly { gamma: 1.0, coef0: 0.0, degree: 1 }, std::sync::Mutex::new(Vec::new()));
        let layout = Layout::new(&rows, kernel, false);
        let samples = Samples::<f32>::all(&layout, Precision::I16, &rows);
        at_every_level(|| {
            let panels = &Panels::pack(&layout, &samples, &samples.indices());
            let operator = Operator { layout: &layout, samples: &samples, panels };
            all.lock()
                .unwrap()
                .push(operator.matrix(&samples.indices(), &Control::default()).unwrap());
        });
        let all = all.into_inner().unwrap();
        assert!(all.iter().all(|values| *values == all[0]));
        for (x, line) in rows.iter().zip(all[0].chunks(padded(9))) {
            for (z, &product) in rows.iter().zip(line) {
                let size = (plain(kernel, x, x) * plain(kernel, z, z)).sqrt();
                assert!(
                    (f64::from(product) - plain(kernel, x, z)).abs() <= 1e-4 * size,
                    "width {width}"
                );
            }
        }
    }
}

#[test]
fn a_later_row_may_have_other_values_where_training_had_flags() {
    let (rows, later) =
        (with_flags(&random_rows(140, 40, |_| 0.3), 0), random_rows(7, 45, |_| 0.5));
    let layout = Layout::new(&rows, KERNELS[3], false);
    assert_eq!(layout.flags.len(), 40);
    let [columns, samples] =
        [&rows, &later].map(|rows| Samples::<f64>::all(&layout, Precision::F64, rows));
    let panels = &Panels::pack(&layout, &columns, &columns.indices());
    let values = Operator { layout: &layout, samples: &samples, panels }
        .matrix(&samples.indices(), &Control::default());
    for (x, line) in later.iter().zip(values.unwrap().chunks(padded(140))) {
        assert!(
            rows.iter().zip(line).all(|(z, value)| (value - plain(KERNELS[3], x, z)).abs() < 1e-13)
        );
    }
}
