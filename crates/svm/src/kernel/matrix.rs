//! Every kernel value of a set of rows, for problems that would compute most of them anyway.

use super::gram::STORED_CYCLES;
use super::operator::{Operator, ROWS_PER_PIECE};
use super::panels::Panels;
use super::simd::{PADDING, padded};
use super::{Layout, Samples};
use crate::parallel::{for_each, for_each_piece};
use crate::{Control, Error, Reservation};

/// What a value costs in CPU cycles beside computing it: fresh memory, writing and mirroring.
const STORING_CYCLES: f64 = 2.0;
/// A band of lines begins where a panel does, and fills whole pieces.
const BAND: usize = 4 * ROWS_PER_PIECE;
const _: () = assert!(BAND.is_multiple_of(Operator::<f32>::NARROWEST));

pub struct Matrix {
    pub values: Vec<f32>,
    pub stride: usize,
    _held: Reservation,
}

impl Matrix {
    /// Of `rows`, in that order. `None` unless it costs less than computing so many values on
    /// `demand` would, and there is room.
    pub fn if_worthwhile(
        layout: &Layout,
        samples: &Samples<f32>,
        rows: &[u32],
        demand: f64,
        control: &Control,
    ) -> Result<Option<Self>, Error> {
        let (len, stride, cycles) =
            (rows.len(), padded(rows.len()), layout.cycles_per_value(samples.precision()));
        let (bytes, mut held) = (len * stride * size_of::<f32>(), control.memory.nothing());
        let computed = len * (len + BAND).min(2 * len) / 2;
        let saves = demand * (cycles - STORED_CYCLES)
            > computed as f64 * cycles + (len * len) as f64 * STORING_CYCLES;
        if !(saves
            && bytes <= control.cache_bytes
            && held.grow_if_plentiful(bytes + layout.panel_bytes(samples.precision(), len)))
        {
            return Ok(None);
        }
        control.count_kernel_values(computed);
        let operator = Operator { layout, samples, panels: &Panels::pack(layout, samples, rows) };
        let mut values = bytemuck::zeroed_vec(len * stride);
        let pieces = rows.chunks(ROWS_PER_PIECE).zip(values.chunks_mut(ROWS_PER_PIECE * stride));
        for_each_piece(pieces, computed as f64 * cycles, |piece, (rows, lines)| {
            control.check()?;
            operator.for_each_tile_within(
                rows,
                band_of(piece * ROWS_PER_PIECE)..stride,
                Operator::<f32>::NARROWEST,
                |tile| tile.copy_to(lines, stride),
            );
            Ok::<(), Error>(())
        })?;
        mirror(&mut values, stride);
        held.shrink_to(bytes);
        Ok(Some(Self { values, stride, _held: held }))
    }
}

/// The first row of a row's band, which is also the first column that is computed for it.
fn band_of(row: usize) -> usize {
    row - row % BAND
}

/// Fills each line before its band from the lines above.
fn mirror(values: &mut [f32], stride: usize) {
    let cycles = values.len() as f64;
    let halves =
        values.chunks_mut(stride).enumerate().map(|(row, line)| line.split_at_mut(band_of(row)));
    let (mut missing, known): (Vec<_>, Vec<_>) = halves.unzip();
    for_each(missing.chunks_mut(BAND), cycles, |band, missing| {
        let first = band * BAND;
        // A square of one cache line each way is turned at a time.
        for start in (0..first).step_by(PADDING) {
            let above: [&[f32]; PADDING] = std::array::from_fn(|at| {
                &known[start + at][first - band_of(start)..][..missing.len()]
            });
            for (row, line) in missing.iter_mut().enumerate() {
                line[start..].iter_mut().zip(&above).for_each(|(out, above)| *out = above[row]);
            }
        }
    });
}
