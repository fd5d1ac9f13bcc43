//! What each column does to a machine's answers, found by swapping its cells between rows.

use serde::Serialize;
use svm::{Blend, Control, Row, Svm, Swap, Swapper, run_tasks};
use utoipa::ToSchema;

use super::{ColumnMap, Model, Sample, Schema};
use crate::error::{Error, Result};

/// Swaps are made between as many pairs of rows as about this many cycles allow, within these bounds.
const EFFORT: f64 = 1e9;
const PAIRS: (usize, usize) = (32, 1000);
/// The share of a swap that a slope is taken over.
const SLOPE_REACH: f64 = 0.1;

/// Swaps whole columns.
pub struct Mixer<'a> {
    pub(super) swapper: Swapper<'a>,
    pub(super) columns: ColumnMap<'a>,
    svm: &'a Svm,
}

/// How far a swap is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    Whole,
    /// A short way, which also finds a column that matters in fine detail, as a latitude does. A
    /// training row's own peak is left out, since it is steep along every column.
    Slope,
}

/// Means over swaps of one column between sampled rows.
#[derive(Clone, Copy, Default)]
pub struct Sensitivity {
    /// The squared change of the decision values.
    pub change: f64,
    /// The squared length of the swap, which is twice the column's variance.
    pub spread: f64,
}

#[derive(Serialize, ToSchema)]
pub struct Importance {
    column: String,
    /// The mean squared change of the answers when its cells are swapped between training rows, as a
    /// share of all columns'.
    share: f64,
}

impl<'a> Mixer<'a> {
    pub fn new(svm: &'a Svm, schema: &'a Schema, control: &Control) -> Result<Self> {
        Ok(Self {
            swapper: Swapper::new(svm, schema.width(), control)?,
            columns: schema.column_map(),
            svm,
        })
    }

    /// The machines that involve a class, by their other class; all of them if there is only one.
    pub(super) fn machines_of(&self, class: Option<usize>) -> Vec<usize> {
        self.svm.machines_of(class).map(|(at, _)| at).collect()
    }

    /// Each column in which two rows differ, with what makes the first's cell the second's.
    pub(super) fn steps(&self, from: Row<'_>, to: Row<'_>) -> Vec<(usize, Vec<Swap>)> {
        let column = |swap: &Swap| self.columns.of_feature(swap.feature);
        let swaps = Swap::between(from, to);
        swaps
            .chunk_by(|a, b| column(a) == column(b))
            .map(|swaps| (column(&swaps[0]), swaps.to_vec()))
            .collect()
    }

    /// Roughly what it costs to swap all the columns of two of these rows, in CPU cycles.
    pub(super) fn cycles(&self, sample: &Sample) -> f64 {
        self.swapper
            .cycles(self.columns.count.min(2 * sample.rows.stored() / sample.rows.len()) + 1)
    }

    /// One for each column.
    pub fn sensitivities(
        &self,
        sample: &Sample,
        probe: Probe,
        control: &Control,
    ) -> Result<Vec<Sensitivity>> {
        let (len, has_classes) = (sample.rows.len(), self.svm.classes() > 2);
        let pairs = ((EFFORT / self.cycles(sample)) as usize).clamp(PAIRS.0, PAIRS.1);
        let mut order: Vec<usize> = (0..len).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut order);
        let _held = control.memory.reserve(
            self.columns.count * 64
                + pairs * (sample.rows.stored() / len + 1) * 48
                + 2 * rayon::current_num_threads() * self.swapper.blend_bytes(),
        )?;
        let reach = if probe == Probe::Slope { SLOPE_REACH } else { 1.0 };
        let measure = |pair: usize| {
            control.check()?;
            // Every row is taken in turn, each time with a partner further on.
            let (own, other) =
                (order[pair % len], order[(pair + 1 + pair / len % (len - 1).max(1)) % len]);
            let class =
                sample.targets.get(own).filter(|_| has_classes).map(|&class| class as usize);
            let (machines, left_out) = (
                self.machines_of(class),
                self.swapper.peak_of(sample.numbers[own]).filter(|_| probe == Probe::Slope),
            );
            let score =
                |blend: &mut Blend| self.swapper.decision_values(blend, &machines, left_out);
            let mut start = self.swapper.start(sample.rows.row(own));
            let (before, mut blend) = (score(&mut start), start.clone());
            let swap = |(column, swaps): (usize, Vec<Swap>)| {
                blend.clone_from(&start);
                self.swapper
                    .swap(&mut blend, &Vec::from_iter(swaps.iter().map(|swap| swap.partly(reach))));
                let change =
                    score(&mut blend).iter().zip(&before).map(|(a, b)| (a - b).powi(2)).sum();
                (
                    column,
                    Sensitivity {
                        change,
                        spread: swaps.iter().map(|swap| swap.squared_length()).sum(),
                    },
                )
            };
            Ok::<Vec<_>, Error>(
                self.steps(sample.rows.row(own), sample.rows.row(other))
                    .into_iter()
                    .map(swap)
                    .collect(),
            )
        };
        let mut means = vec![Sensitivity::default(); self.columns.count];
        for (column, own) in run_tasks(pairs, measure)?.into_iter().flatten() {
            means[column].change += own.change / pairs as f64;
            means[column].spread += own.spread / pairs as f64;
        }
        Ok(means)
    }
}

impl Model {
    /// Every used column, largest first. If none moves the answers, all have the same share.
    pub fn importance(&self, control: &Control) -> Result<Vec<Importance>> {
        let (mixer, sample) =
            (Mixer::new(self.predictor.svm(), &self.pipeline.schema, control)?, self.sample());
        if sample.rows.len() < 2
            && !self.predictor.svm().support_rows.is_empty()
            && mixer.columns.count > 1
        {
            let message =
                "this model keeps no rows to compare; train it here to get its columns' importance";
            return Err(Error::unusable("no_sample", message));
        }
        let sizes: Vec<f64> = match mixer.columns.count {
            1 => vec![1.0],
            _ => mixer
                .sensitivities(&sample, Probe::Whole, control)?
                .iter()
                .map(|own| own.change)
                .collect(),
        };
        let total: f64 = sizes.iter().sum();
        let share =
            |size: f64| if total.is_normal() { size / total } else { 1.0 / sizes.len() as f64 };
        let mut all: Vec<Importance> = (0..)
            .zip(&sizes)
            .map(|(at, &size)| Importance { column: mixer.columns.name(at), share: share(size) })
            .collect();
        all.sort_by(|a, b| b.share.total_cmp(&a.share));
        Ok(all)
    }
}
