//! From inner products to kernel values: the second stage of a tile.

use std::f64::consts::{LOG2_E, SQRT_2};

use pulp::Simd;

use super::Kernel;
use super::simd::{Lanes, Real, arch};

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
    let (halves, tile) = (Lanes::<T, S>::view(column_half_norms), Lanes::<T, S>::view_mut(tile));
    let ((half_fours, half_rest), len) = (halves.as_chunks::<4>(), halves.len());
    for (row_half, line) in row_half_norms.zip(tile.chunks_exact_mut(len)) {
        let (row_half, (fours, rest)) = (Lanes::splat(simd, row_half), line.as_chunks_mut::<4>());
        apply::<T, S, 4>(simd, kernel, row_half, half_fours, fours);
        apply::<T, S, 1>(simd, kernel, row_half, half_rest.as_chunks().0, rest.as_chunks_mut().0);
    }
}

#[inline(always)]
fn apply<T: Real, S: Simd, const N: usize>(
    simd: S,
    kernel: Kernel,
    row_half: Lanes<T, S>,
    column_halves: &[[T::Vector<S>; N]],
    line: &mut [[T::Vector<S>; N]],
) {
    let constant = |value: f64| Lanes::<T, S>::constant(simd, value);
    let (zero, one) = (constant(0.0), constant(1.0));
    let mut values = [zero; N];
    match kernel {
        Kernel::Linear | Kernel::Precomputed => {}
        Kernel::Rbf { gamma } => {
            let scale = 2.0 * gamma * LOG2_E;
            let (floor, scale) = (constant(T::LOWEST_EXPONENT / scale), constant(scale));
            for (group, halves) in line.iter_mut().zip(column_halves) {
                for at in 0..N {
                    let nearness =
                        Lanes::new(simd, group[at]) - (Lanes::new(simd, halves[at]) + row_half);
                    values[at] = nearness.max(floor).min(zero);
                }
                *group = Lanes::exp2_times(values, scale).map(Lanes::vector);
            }
        }
        Kernel::Laplace { gamma } => {
            let scale = -SQRT_2 * gamma * LOG2_E;
            let (ceiling, scale) = (constant(T::LOWEST_EXPONENT / scale), constant(scale));
            for group in line {
                for at in 0..N {
                    values[at] = (zero - Lanes::new(simd, group[at])).max(zero).sqrt().min(ceiling);
                }
                *group = Lanes::exp2_times(values, scale).map(Lanes::vector);
            }
        }
        Kernel::Poly { gamma, coef0, degree } => {
            let (gamma, coef0) = (constant(gamma), constant(coef0));
            for group in line {
                for at in 0..N {
                    values[at] = Lanes::new(simd, group[at]).mul_add(gamma, coef0);
                }
                let (mut powers, mut bits) = ([one; N], degree);
                while bits > 0 {
                    for at in 0..N {
                        powers[at] =
                            if bits & 1 == 1 { powers[at] * values[at] } else { powers[at] };
                        values[at] = values[at] * values[at];
                    }
                    bits >>= 1;
                }
                *group = powers.map(Lanes::vector);
            }
        }
        Kernel::Sigmoid { gamma, coef0 } => {
            // Past ±20, tanh is ±1 to the last bit.
            let (gamma, coef0, low, high) =
                (constant(gamma), constant(coef0), constant(-20.0), constant(20.0));
            for group in line {
                for at in 0..N {
                    values[at] =
                        Lanes::new(simd, group[at]).mul_add(gamma, coef0).max(low).min(high);
                }
                for (out, exponential) in
                    group.iter_mut().zip(Lanes::exp2_times(values, constant(2.0 * LOG2_E)))
                {
                    *out = ((exponential - one) / (exponential + one)).vector();
                }
            }
        }
    }
}
