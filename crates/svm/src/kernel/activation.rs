//! From inner products to kernel values: the second stage of a tile.

use std::f64::consts::{LOG2_E, SQRT_2};

use pulp::Simd;

use super::Kernel;
use super::simd::{Lanes, Real, arch};

/// Past this, tanh is 1 to the last bit.
const TANH_SATURATES: f64 = 20.0;

/// Applies the kernel in place. `tile` has a line of `column_half_norms.len()` for each row, of inner
/// products or, for the Laplace kernel, of [distances](super::distance).
#[pulp::with_simd(activate = arch())]
#[inline(always)]
pub fn activate_with<'a, S: Simd, T: Real, Halves: Iterator<Item = T>>(
    simd: S,
    kernel: Kernel,
    row_half_norms: Halves,
    column_half_norms: &'a [T],
    tile: &'a mut [T],
) {
    let constant = |value: f64| Lanes::<T, S>::constant(simd, value);
    let tile = Lanes::<T, S>::view_mut(tile);
    match kernel {
        Kernel::Linear | Kernel::Precomputed => {}
        Kernel::Rbf { gamma } => {
            let scale = 2.0 * gamma * LOG2_E;
            let (zero, floor, scale) =
                (constant(0.0), constant(T::LOWEST_EXPONENT / scale), constant(scale));
            let halves = Lanes::<T, S>::view(column_half_norms);
            for (row_half, line) in row_half_norms.zip(tile.chunks_exact_mut(halves.len())) {
                let row_half = Lanes::splat(simd, row_half);
                for (value, &half) in line.iter_mut().zip(halves) {
                    let nearness = Lanes::new(simd, *value) - (Lanes::new(simd, half) + row_half);
                    *value = nearness.max(floor).min(zero).exp2_times(scale).vector();
                }
            }
        }
        Kernel::Laplace { gamma } => {
            let scale = -SQRT_2 * gamma * LOG2_E;
            let (zero, ceiling, scale) =
                (constant(0.0), constant(T::LOWEST_EXPONENT / scale), constant(scale));
            for value in tile {
                let distance = (zero - Lanes::new(simd, *value)).max(zero).sqrt();
                *value = distance.min(ceiling).exp2_times(scale).vector();
            }
        }
        Kernel::Poly { gamma, coef0, degree } => {
            let (gamma, coef0) = (constant(gamma), constant(coef0));
            for value in tile {
                let (mut base, mut power, mut bits) =
                    (Lanes::new(simd, *value).mul_add(gamma, coef0), constant(1.0), degree);
                while bits > 0 {
                    power = if bits & 1 == 1 { power * base } else { power };
                    (base, bits) = (base * base, bits >> 1);
                }
                *value = power.vector();
            }
        }
        Kernel::Sigmoid { gamma, coef0 } => {
            let (gamma, coef0, one) = (constant(gamma), constant(coef0), constant(1.0));
            let (low, high, scale) =
                (constant(-TANH_SATURATES), constant(TANH_SATURATES), constant(2.0 * LOG2_E));
            for value in tile {
                let argument = Lanes::new(simd, *value).mul_add(gamma, coef0).max(low).min(high);
                let exponential = argument.exp2_times(scale);
                *value = ((exponential - one) / (exponential + one)).vector();
            }
        }
    }
}
