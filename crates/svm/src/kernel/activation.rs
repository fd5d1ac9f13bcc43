//! From inner products to kernel values: the second stage of a tile.

use std::f64::consts::LOG2_E;

use pulp::Simd;

use super::Kernel;
use super::samples::Samples;
use super::simd::{Lanes, Real, arch};

/// Applies the kernel in place. `tile` has a line of `column_half_norms.len()` for each row.
#[pulp::with_simd(activate = arch())]
#[inline(always)]
pub fn activate_with<'a, S: Simd, T: Real>(
    simd: S,
    kernel: Kernel,
    samples: &'a Samples<T>,
    rows: &'a [u32],
    column_half_norms: &'a [T],
    tile: &'a mut [T],
) {
    let constant = |value: f64| Lanes::<T, S>::constant(simd, value);
    match kernel {
        Kernel::Linear | Kernel::Precomputed => {}
        Kernel::Rbf { gamma } => {
            let scale = 2.0 * gamma * LOG2_E;
            let (floor, zero, scale) =
                (constant(T::LOWEST_EXPONENT / scale), constant(0.0), constant(scale));
            for (&row, line) in rows.iter().zip(tile.chunks_exact_mut(column_half_norms.len())) {
                let row_half = Lanes::splat(simd, samples.half_norm(row));
                let halves = Lanes::<T, S>::view(column_half_norms);
                for (value, &column_half) in Lanes::<T, S>::view_mut(line).iter_mut().zip(halves) {
                    let nearness =
                        Lanes::new(simd, *value) - (Lanes::new(simd, column_half) + row_half);
                    *value = nearness.max(floor).min(zero).exp2_times(scale).vector();
                }
            }
        }
        Kernel::Poly { gamma, coef0, degree } => {
            let (gamma, coef0, one) = (constant(gamma), constant(coef0), constant(1.0));
            for value in Lanes::<T, S>::view_mut(tile) {
                let (mut base, mut power, mut bits) =
                    (Lanes::new(simd, *value).mul_add(gamma, coef0), one, degree);
                while bits > 0 {
                    power = if bits & 1 == 1 { power * base } else { power };
                    (base, bits) = (base * base, bits >> 1);
                }
                *value = power.vector();
            }
        }
        Kernel::Sigmoid { gamma, coef0 } => {
            let (gamma, coef0, one) = (constant(gamma), constant(coef0), constant(1.0));
            // Past ±20, tanh is ±1 to the last bit.
            let (low, high, scale) = (constant(-20.0), constant(20.0), constant(2.0 * LOG2_E));
            for value in Lanes::<T, S>::view_mut(tile) {
                let argument = Lanes::new(simd, *value).mul_add(gamma, coef0);
                let exponential = argument.max(low).min(high).exp2_times(scale);
                *value = ((exponential - one) / (exponential + one)).vector();
            }
        }
    }
}
