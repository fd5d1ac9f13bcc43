//! Choosing a candidate, and validating it: the only one, the best of a grid, or the best that a search finds.

use svm::{Control, Folds};

use super::arrangement::are_filled;
use super::column_weights::ColumnWeights;
use super::fold::Fold;
use super::grid::Point;
use super::race::Race;
use super::validation::{Validated, Validator};
use super::{Plan, climb, spread_out};
use crate::error::Result;
use crate::model::{ThresholdReport, Trial};
use crate::progress::Tracker;

/// `search=auto` chooses on a sample of this many rows, if there are half as many again.
const SAMPLE_ROWS: usize = 10_000;
/// The sample grows, up to this many times, until the rarer of two classes has so many rows in it.
const MOST_GROWTH: usize = 5;
const RARE_ROWS: usize = 150;
/// Candidates rank as they do at the usual tolerance, in about two thirds of the time.
const SEARCH_TOL: f64 = 0.01;
/// A threshold that rests on fewer positive rows than this moves with the luck of the folds. Each row's
/// value is then the mean from several shuffles of them, unless there are too many rows for that.
const STEADY_POSITIVES: usize = 1000;
const SHUFFLES: usize = 4;
const MOST_SHUFFLED_ROWS: usize = 30_000;

pub struct Choice {
    pub point: Point,
    pub column_weights: ColumnWeights,
    pub validated: Validated,
    pub trials: Option<Vec<Trial>>,
}

struct Search<'a> {
    plan: &'a Plan,
    folds: usize,
    whole: &'a Fold<'a>,
    control: &'a Control,
    tracker: &'a Tracker,
}

/// `whole` has all the rows, shaped for the plan's first point.
pub fn choose(
    plan: &Plan,
    whole: &Fold<'_>,
    control: &Control,
    tracker: &Tracker,
) -> Result<Choice> {
    let Some(folds) = plan.folds else {
        let given = plan.threshold.and_then(|rule| rule.given());
        let threshold = given.map(|value| ThresholdReport { value, precision: None, recall: None });
        return Ok(Choice {
            point: plan.points[0],
            column_weights: plan.data.column_weights.clone(),
            validated: Validated { threshold, ..Validated::default() },
            trials: None,
        });
    };
    let search = Search { plan, folds, whole, control, tracker };
    let choice = if plan.recipe.auto_search { search.automatically() } else { search.in_grid() }?;
    tracker.update(|stage| stage.fits_done = stage.fits);
    Ok(choice)
}

impl<'a> Search<'a> {
    fn expect(&self, candidates: usize) {
        self.tracker.update(|stage| stage.fits = candidates * self.folds);
    }

    /// `None` if the rows have too few groups or times to fill the folds.
    fn cut(&self, rows: &[u32], seed: u64) -> Option<Folds> {
        let data = &self.plan.data;
        let folds = (data.arrangement.most_folds(rows) >= self.folds)
            .then(|| data.arrangement.folds(rows, data.truth(), self.folds, seed));
        folds.filter(|folds| data.arrangement.is_plain() || are_filled(folds, rows.len()))
    }

    /// The rows must fill the folds of the plan's own seed, which stand in if those of `seed` are not filled.
    fn validator<'b>(&self, rows: &'b [u32], unjudged: &[u32], seed: u64) -> Validator<'b>
    where
        'a: 'b,
    {
        let folds = self
            .cut(rows, seed)
            .or_else(|| self.cut(rows, self.plan.recipe.seed))
            .expect("the plan's folds were checked");
        Validator::new(
            self.plan,
            (rows, folds),
            unjudged,
            self.whole.scale,
            self.control,
            self.tracker,
        )
    }

    fn in_grid(&self) -> Result<Choice> {
        let (plan, seed) = (self.plan, self.plan.recipe.seed);
        let validator = |seed| self.validator(&plan.data.rows, &[], seed);
        let choice = |point, validated, trials| Choice {
            point,
            column_weights: plan.data.column_weights.clone(),
            validated,
            trials,
        };
        if !plan.searches() {
            self.expect(self.shuffles());
            let validated = self.validate(plan.points[0], seed, |seed| Ok(validator(seed)))?;
            return Ok(choice(plan.points[0], validated, None));
        }
        let mut race = Race::new(plan, self.folds, validator(seed), self.tracker);
        let is_validated_again = plan.probability && !race.probability || self.shuffles() > 1;
        self.expect(plan.points.len() + if is_validated_again { self.shuffles() } else { 0 });
        race.run_all(&plan.points, self.control)?;
        let best = race.best()?;
        let winner = &race.entries[best];
        let validated = if is_validated_again {
            self.validate(winner.point, seed, |seed| Ok(validator(seed)))?
        } else {
            race.validator.report(winner)?
        };
        Ok(choice(winner.point, validated, Some(race.trials(best, self.whole))))
    }

    fn automatically(&self) -> Result<Choice> {
        let (plan, seed, sample) = (self.plan, self.plan.recipe.seed, self.sample());
        // Each round of weights has two lanes and a teacher, which every validation fits again.
        let rounds = climb::POWERS.len();
        self.expect(
            plan.points.len() + climb::MOST_STEPS + 3 * rounds + self.shuffles() * (rounds + 1),
        );
        // Counting iterations, and not seconds, keeps the result the same on every machine.
        let mut bounded = self.control.clone();
        bounded.iteration_limit = Some(100_000 + 30 * sample.len() as u64);
        let mut race =
            Race::new(plan, self.folds, self.validator(&sample, &[], seed), self.tracker);
        if !plan.recipe.given.has("tol") {
            race.validator.tol = SEARCH_TOL;
        }
        let rounds = climb::search(plan, &mut race, &bounded)?;
        let best = race.best()?;
        let (point, trials) = (race.entries[best].point, race.trials(best, self.whole));
        let weightings = std::mem::take(&mut race.validator.weightings);
        drop(race);
        let column_weights = match point.weighting {
            0 => plan.data.column_weights.clone(),
            round => ColumnWeights::mean(&weightings[round]),
        };

        let validator = |seed| {
            // A threshold only suits models of about as many rows as it was chosen on.
            if sample.len() < plan.data.rows.len() && plan.chooses_threshold() {
                let mut validator = self.validator(&plan.data.rows, &sample, seed);
                validator.weightings.resize(point.weighting + 1, vec![column_weights.clone()]);
                return Ok(validator);
            }
            let mut validator = self.validator(&sample, &[], seed);
            for (teacher, power) in &rounds[..point.weighting] {
                validator.learn_weights(teacher, *power, &bounded)?;
            }
            Ok(validator)
        };
        // The folds that chose the winner flatter it, so it is validated on others.
        let validated = self.validate(point, !seed, validator)?;
        Ok(Choice { point, column_weights, validated, trials: Some(trials) })
    }

    fn shuffles(&self) -> usize {
        let (plan, rows) = (self.plan, &self.plan.data.rows);
        let positives =
            || rows.iter().filter(|&&row| plan.data.truth().class(row) == plan.positive).count();
        let is_unsteady = plan.chooses_threshold()
            && rows.len() <= MOST_SHUFFLED_ROWS
            && positives() < STEADY_POSITIVES;
        if is_unsteady && plan.recipe.order_by.is_none() { SHUFFLES } else { 1 }
    }

    /// `validator` makes one for a seed.
    fn validate<'b>(
        &self,
        point: Point,
        seed: u64,
        validator: impl Fn(u64) -> Result<Validator<'b>>,
    ) -> Result<Validated>
    where
        'a: 'b,
    {
        let run = |shuffle: usize| {
            let seed = seed.wrapping_add((shuffle as u64) << 32);
            let mut race = Race::new(self.plan, self.folds, validator(seed)?, self.tracker);
            race.probability = self.plan.probability;
            race.run_all(&[point], self.control)?;
            race.best().map(|only| (race.entries.swap_remove(only), race.validator))
        };
        let (mut entry, validator) = run(0)?;
        for shuffle in 1..self.shuffles() {
            let (other, its_validator) = run(shuffle)?;
            validator.blend(&mut entry, (&other, &its_validator), 1.0 / (shuffle + 1) as f64);
        }
        validator.report(&entry)
    }

    /// The rows that `search=auto` chooses on, which have each class in its share.
    fn sample(&self) -> Vec<u32> {
        let (all, truth) = (&self.plan.data.rows, self.plan.data.truth());
        let mut by_class = all.clone();
        by_class.sort_by_key(|&row| truth.class(row));
        let first_class = by_class.partition_point(|&row| truth.class(row) == 0);
        let size = match truth.classes() {
            Some([_, _]) => (RARE_ROWS * all.len()
                / first_class.min(all.len() - first_class).max(1))
            .clamp(SAMPLE_ROWS, MOST_GROWTH * SAMPLE_ROWS),
            _ => SAMPLE_ROWS,
        };
        let mut sample: Vec<u32> =
            spread_out(all.len(), size).into_iter().map(|at| by_class[at as usize]).collect();
        sample.sort_unstable();
        if 2 * all.len() >= 3 * size && self.cut(&sample, self.plan.recipe.seed).is_some() {
            sample
        } else {
            all.clone()
        }
    }
}
