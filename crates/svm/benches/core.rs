//! The operator and the inner solver, each through the call that spends its time there.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use faer::{Accum, Mat, Par};
use widelane_svm::{
    Control, Formulation, Kernel, Machine, Predictor, Rows, SparseRows, Svm, Targets, Task,
    Trainer, TrainingSet,
};

const QUERIES: usize = 1920;
const SUPPORT_VECTORS: usize = 4096;

fn random_rows(len: usize, width: usize, density: f64) -> Rows {
    let mut random = fastrand::Rng::with_seed(len as u64);
    if density == 1.0 {
        return Rows::dense(
            len,
            width,
            (0..len * width).map(|_| random.f32()).collect::<Vec<f32>>(),
        );
    }
    let mut rows = SparseRows::new(width);
    for _ in 0..len {
        (0..width as u32)
            .filter(|_| random.f64() < density)
            .for_each(|feature| rows.push(feature, 1.0));
        rows.end_row();
    }
    Rows::Sparse(rows)
}

fn one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread").install(work)
}

/// Throughput counts multiply-adds of the inner products, so that it compares with `gemm`.
fn operator(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("operator");
    for (name, width, density) in
        [("narrow", 16, 1.0), ("wide", 784, 1.0), ("one-hot", 120, 0.12), ("text", 20_000, 0.004)]
    {
        let predictor = Predictor::new(Svm {
            class_weights: Vec::new(),
            threshold: None,
            kernel: Kernel::Rbf { gamma: 1.0 / (width as f64 * density) },
            task: Task::OneClass,
            support_vectors: random_rows(SUPPORT_VECTORS, width, density),
            support_rows: (0..SUPPORT_VECTORS as u32).collect(),
            machines: vec![Machine {
                terms: (0..SUPPORT_VECTORS as u32).map(|at| (at, 1e-3)).collect(),
                bias: -0.5,
                sigmoid: None,
            }],
        });
        let (queries, control) = (random_rows(QUERIES, width, density), Control::default());
        group.throughput(Throughput::Elements(
            (QUERIES * SUPPORT_VECTORS) as u64 * (width as f64 * density) as u64,
        ));
        group.bench_function(name, |bencher| {
            bencher.iter(|| one_thread(|| predictor.predict(&queries, &control)))
        });
    }
    let (a, mut product) = (Mat::<f32>::full(1536, 1536, 0.5), Mat::<f32>::zeros(1536, 1536));
    group.throughput(Throughput::Elements(1536u64.pow(3)));
    group.bench_function("gemm", |bencher| {
        bencher.iter(|| {
            faer::linalg::matmul::matmul(&mut product, Accum::Replace, &a, &a, 1.0, Par::Seq)
        })
    });
}

/// Random labels and a large C make many iterations on few rows. Throughput counts iterations.
fn inner_solver(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("inner_solver");
    for len in [256, 1024] {
        let (rows, control) = (random_rows(len, 8, 1.0), Control::default());
        let (labels, weights): (Vec<u32>, _) =
            ((0..len as u32).map(|row| row % 2).collect(), vec![1.0; len]);
        let set = TrainingSet {
            rows: &rows,
            targets: Targets::Classes { labels: &labels, count: 2 },
            weights: &weights,
        };
        let fit = || {
            Trainer::new(set, Kernel::Rbf { gamma: 3.0 }, 1, &control)?
                .fit(Formulation::CSvc { c: 30.0 }, 1e-3)
        };
        group.throughput(Throughput::Elements(fit().expect("it converges").summary.iterations));
        group.bench_function(len.to_string(), |bencher| bencher.iter(|| one_thread(fit)));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).measurement_time(std::time::Duration::from_secs(3));
    targets = operator, inner_solver
}
criterion_main!(benches);
