//! From inner products to distances that a square root can be taken of.
//!
//! ‖x‖² + ‖z‖² − 2 x·z is rounded against the norms. Near zero a square root would turn that error
//! of 1e-6 into 1e-3, so the few pairs that are close together are summed again from differences.

use pulp::Simd;

use super::panels::Panels;
use super::samples::Samples;
use super::simd::{Lanes, Real, arch};

/// A pair is close if its squared distance is under this share of its squared norms.
const CLOSE: f64 = 1.0 / 1024.0;
/// A typical distance's error over that of the norms. Pairs that are nearly close have a few times more.
pub const ERROR_GROWTH: f64 = 4.0;

/// Turns a tile of inner products, from `first_column` on, into −‖x−z‖²/2.
#[pulp::with_simd(from_products = arch())]
#[inline(always)]
pub fn from_products_with<'a, S: Simd, T: Real>(
    simd: S,
    samples: &'a Samples<T>,
    rows: &'a [u32],
    panels: &'a Panels<T>,
    first_column: usize,
    tile: &'a mut [T],
) {
    let stride = tile.len() / rows.len();
    let halves = &panels.half_norms()[first_column..][..stride];
    let close = Lanes::<T, S>::constant(simd, CLOSE);
    for (&row, line) in rows.iter().zip(tile.chunks_exact_mut(stride)) {
        let row_half = samples.half_norm(row);
        let mut closest = Lanes::constant(simd, 0.0);
        for (value, &half) in
            Lanes::<T, S>::view_mut(line).iter_mut().zip(Lanes::<T, S>::view(halves))
        {
            let norms = Lanes::new(simd, half) + Lanes::splat(simd, row_half);
            let nearness = Lanes::new(simd, *value) - norms;
            closest = closest.max(norms.mul_add(close, nearness));
            *value = nearness.vector();
        }
        if closest.largest().f64() > 0.0 {
            for (column, (value, half)) in
                (first_column..panels.len()).zip(line.iter_mut().zip(halves))
            {
                if value.f64() > -CLOSE * (half.f64() + row_half.f64()) {
                    *value = T::of(
                        -0.5 * samples.squared_distance(row, panels.columns(), column as u32),
                    );
                }
            }
        }
    }
}
