//! Whether a model survives ONNX's `f32` arithmetic.

use svm::{Control, Kernel, Task};

use crate::error::Result;
use crate::model::Model;

/// The share of the margin by which a decision value may move.
const TOLERANCE: f64 = 1e-3;
/// The multiplications to spend, which sets how many support vectors are scored.
const EFFORT: usize = 200_000_000;
/// The most decision values to compare, of which many classes have many in a row.
const MOST_VALUES: usize = 1 << 20;

/// Scores support vectors as a runtime would, from the caller's units, and compares.
pub fn agrees_in_f32(model: &Model, control: &Control) -> Result<bool> {
    let (svm, scaler) = (model.predictor.svm(), model.pipeline.scaler.as_ref());
    let (count, width) = (svm.support_vectors.len(), svm.support_vectors.width());
    let vectors: Vec<f32> = svm
        .support_vectors
        .iter()
        .flat_map(|row| row.to_dense(width))
        .map(|value| value as f32)
        .collect();
    let wanted = (EFFORT / (count * width + 4 * svm.terms()))
        .clamp(8, 500)
        .min(MOST_VALUES.div_ceil(svm.machines.len()));
    let probes: Vec<u32> = (0..count as u32).step_by(count.div_ceil(wanted)).collect();
    control.check()?;
    let rows = svm.support_vectors.select(&probes);
    let exact = model.predictor.decision_values(&rows, 0..rows.len())?;
    let (low, high) = exact
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
    let margin = match svm.task {
        Task::Classification { .. } => 1.0,
        Task::Regression => high - low + 1e-3 * high.abs(),
        Task::OneClass => {
            svm.machines[0].bias.abs().min(1.0).max(0.01 * svm.machines[0].bias.abs())
        }
    };
    let as_received = |(feature, value): (usize, f64)| match scaler {
        Some(scaler) => {
            let sent = f64::from(scaler.unscaled(feature, value) as f32);
            (scaler.bent(feature, sent) as f32 - scaler.offsets[feature] as f32)
                * scaler.factors[feature] as f32
        }
        None => value as f32,
    };
    let agrees = rows
        .iter()
        .zip(exact.chunks(svm.machines.len()))
        .take_while(|_| control.check().is_ok())
        .all(|(row, exact)| {
            let row: Vec<f32> =
                row.to_dense(width).into_iter().enumerate().map(as_received).collect();
            let values: Vec<f32> =
                vectors.chunks(width).map(|vector| kernel(svm.kernel, vector, &row)).collect();
            svm.machines.iter().zip(exact).all(|(machine, exact)| {
                let sum: f32 =
                    machine.terms.iter().map(|&(at, term)| term as f32 * values[at as usize]).sum();
                let slack = if svm.classes() > 0 { exact.abs().max(margin) } else { margin };
                (f64::from(sum + machine.bias as f32) - exact).abs() <= TOLERANCE * slack
            })
        });
    control.check()?;
    Ok(agrees)
}

fn kernel(kernel: Kernel, x: &[f32], z: &[f32]) -> f32 {
    let dot = || x.iter().zip(z).map(|(x, z)| x * z).sum::<f32>();
    let squared_distance = || x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum::<f32>();
    match kernel {
        Kernel::Linear | Kernel::Precomputed => dot(),
        Kernel::Poly { gamma, coef0, degree } => {
            (gamma as f32 * dot() + coef0 as f32).powf(degree as f32)
        }
        Kernel::Rbf { gamma } => (-gamma as f32 * squared_distance()).exp(),
        Kernel::Laplace { gamma } => (-gamma as f32 * squared_distance().sqrt()).exp(),
        Kernel::Sigmoid { gamma, coef0 } => (gamma as f32 * dot() + coef0 as f32).tanh(),
    }
}
