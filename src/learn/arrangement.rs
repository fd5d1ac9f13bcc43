//! How rows belong together and follow each other, and the folds that respect it.

use foldhash::HashMap;
use svm::Folds;

use super::Recipe;
use super::columns::Instruction;
use super::targets::Targets;
use crate::error::{Error, Result, quoted};
use crate::input::{DateSpelling, NumberSurvey, Source, Table};
use crate::model::ColumnKind;
use crate::model::codes::{loose_code, spelling_of};

/// What numbering a group takes, at most.
const GROUP_BYTES: usize = 150;

/// Each list has an entry for every row of the table, or none.
#[derive(Default)]
pub struct Arrangement {
    groups: Vec<u32>,
    times: Vec<f64>,
    /// The column that has the times.
    pub time_column: Option<String>,
}

/// The columns that a recipe arranges rows by.
pub struct Arranging {
    group: Option<usize>,
    order_by: Option<usize>,
}

impl Arranging {
    /// The table still has its target.
    pub fn find(table: &Table, recipe: &Recipe, instructions: &mut [Instruction]) -> Result<Self> {
        let target =
            recipe.target.as_deref().map(|target| table.find("target", target)).transpose()?;
        let find = |option: &str, reference: &Option<String>| {
            let Some(reference) = reference else { return Ok(None) };
            let at = table.find(option, reference)?;
            if target == Some(at) {
                return Err(Error::option(option, "cannot be the target"));
            }
            Ok(Some(at))
        };
        let (group, order_by) =
            (find("group", &recipe.group)?, find("order_by", &recipe.order_by)?);
        if let Some(at) = group {
            instructions[at] = Instruction::LeaveOut(ColumnKind::Ignored, "it is named in `group`");
        }
        let without_target = |at: usize| at - usize::from(target.is_some_and(|target| target < at));
        Ok(Self { group: group.map(without_target), order_by: order_by.map(without_target) })
    }

    /// The table has lost its target, and each of `rows` must have a time.
    pub fn read(&self, table: &Table, rows: &[u32]) -> Result<Arrangement> {
        let mut arrangement = Arrangement::default();
        if let Some(column) = self.group.map(|at| table.column(at)) {
            arrangement.groups = groups(table.source(&column))?;
        }
        if let Some(column) = self.order_by.map(|at| table.column(at)) {
            arrangement.times = times(table.source(&column), rows)
                .map_err(|error| error.within("`order_by`").field("order_by"))?;
            arrangement.time_column = Some(column.name.clone());
        }
        Ok(arrangement)
    }
}

/// Spellings that differ only loosely are one group, and a row without any is a group of its own.
fn groups(source: Source<'_>) -> Result<Vec<u32>> {
    let _held = source.reserve(source.cells.len() * GROUP_BYTES + source.cells.bytes())?;
    let mut first_rows: HashMap<String, u32> = HashMap::default();
    let group = |(row, cell)| {
        if source.spelling().missing.is_surely_missing(cell) {
            return row;
        }
        *first_rows.entry(loose_code(&spelling_of(cell))).or_insert(row)
    };
    Ok((0..).zip(source.cells.iter()).map(group).collect())
}

fn times(source: Source<'_>, rows: &[u32]) -> Result<Vec<f64>> {
    let times = match NumberSurvey::of(source) {
        Ok(survey) => survey.settle(source, None)?.1,
        Err(_) => DateSpelling::settle(source)?.1,
    };
    match rows.iter().find(|&&row| times[row as usize].is_nan()) {
        Some(&row) => Err(source.refuse(
            row as usize,
            "missing_time",
            "is missing, so the row has no place in the order",
        )),
        None => Ok(times),
    }
}

impl Arrangement {
    pub fn is_plain(&self) -> bool {
        self.groups.is_empty() && self.times.is_empty()
    }

    /// How many of `rows` are independent of each other.
    pub fn count_groups(&self, rows: &[u32]) -> usize {
        if self.groups.is_empty() { rows.len() } else { self.members(rows).len() }
    }

    fn count_times(&self, rows: &[u32]) -> Option<usize> {
        (!self.times.is_empty()).then(|| self.moments(rows).len())
    }

    /// The most folds that `rows` can be cut into.
    pub fn most_folds(&self, rows: &[u32]) -> usize {
        self.count_groups(rows).min(self.count_times(rows).map_or(usize::MAX, |times| times - 1))
    }

    /// Refuses more folds than `rows` can fill.
    pub fn check(
        &self,
        rows: &[u32],
        truth: &Targets,
        recipe: &Recipe,
        count: usize,
    ) -> Result<()> {
        let column = |reference: &Option<String>| quoted(reference.as_deref().unwrap_or_default());
        let groups = self.count_groups(rows);
        if count > rows.len() && self.is_plain() {
            return Err(Error::option(
                "cv",
                format!(
                    "is {count} folds, as given or by default, which is more than the {} rows",
                    rows.len()
                ),
            ));
        }
        if count > groups && !self.groups.is_empty() {
            let message = format!(
                "{} has {groups} groups, which is fewer than the {count} folds; give a smaller `cv`, or another column",
                column(&recipe.group)
            );
            return Err(Error::option("group", message));
        }
        if let Some(times) = self.count_times(rows).filter(|&times| times <= count) {
            let message = format!(
                "{} has too few different values: {times}, where {count} folds need {}; give a smaller `cv`, or another column",
                column(&recipe.order_by),
                count + 1
            );
            return Err(Error::option("order_by", message));
        }
        if self.groups.is_empty()
            || self.times.is_empty()
            || are_filled(&self.folds(rows, truth, count, recipe.seed), rows.len())
        {
            return Ok(());
        }
        Err(Error::option(
            "group",
            "and `order_by` together leave a fold without rows; give a smaller `cv`, or only one of them",
        ))
    }

    /// `count` must be from 2 to [`most_folds`](Self::most_folds). The folds number rows by their place in `rows`.
    pub fn folds(&self, rows: &[u32], truth: &Targets, count: usize, seed: u64) -> Folds {
        let strata: Vec<u32> = rows.iter().map(|&row| truth.class(row)).collect();
        if self.is_plain() {
            return Folds::stratified(&strata, count, seed);
        }
        let periods =
            if self.times.is_empty() { Vec::new() } else { self.periods(rows, count + 1) };
        // With both, each part needs rows of every period.
        let strata = if periods.is_empty() { &strata } else { &periods };
        let parts = if self.groups.is_empty() {
            Vec::new()
        } else {
            deal(self.members(rows), strata, count, seed)
        };
        Folds { count, parts, periods }
    }

    /// The places in `rows` of each group.
    fn members(&self, rows: &[u32]) -> Vec<Vec<usize>> {
        runs(rows, |row| f64::from(self.groups[row]))
    }

    /// The places in `rows` of each time, from the earliest.
    fn moments(&self, rows: &[u32]) -> Vec<Vec<usize>> {
        runs(rows, |row| self.times[row] + 0.0)
    }

    /// Cuts rows into `count` periods that are as even as ties allow.
    fn periods(&self, rows: &[u32], count: usize) -> Vec<u32> {
        let moments = self.moments(rows);
        let (mut periods, mut period, mut before) = (vec![0; rows.len()], 0, 0);
        for (at, places) in moments.iter().enumerate() {
            let is_full = (2 * before + places.len()) * count > 2 * (period + 1) * rows.len();
            let must_move_on = moments.len() - at < count - period;
            period += usize::from(at > 0 && period + 1 < count && (is_full || must_move_on));
            places.iter().for_each(|&place| periods[place] = period as u32);
            before += places.len();
        }
        periods
    }
}

/// Whether every fold has rows to learn from and rows to be judged on.
pub fn are_filled(folds: &Folds, len: usize) -> bool {
    (0..folds.count).all(|fold| {
        (0..len).any(|at| folds.judges(fold, at)) && (0..len).any(|at| folds.learns_from(fold, at))
    })
}

/// The places in `rows` that share each key, by ascending key.
fn runs(rows: &[u32], key: impl Fn(usize) -> f64) -> Vec<Vec<usize>> {
    let (mut places, key): (Vec<usize>, _) =
        ((0..rows.len()).collect(), |at: &usize| key(rows[*at] as usize));
    places.sort_by(|a, b| key(a).total_cmp(&key(b)));
    places.chunk_by(|a, b| key(a) == key(b)).map(<[_]>::to_vec).collect()
}

/// Gives each group, largest first, to the part that has least of its strata so far.
fn deal(mut groups: Vec<Vec<usize>>, strata: &[u32], count: usize, seed: u64) -> Vec<u32> {
    fastrand::Rng::with_seed(seed).shuffle(&mut groups);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut totals = vec![0.0; strata.iter().max().map_or(0, |&last| last as usize + 1)];
    strata.iter().for_each(|&stratum| totals[stratum as usize] += 1.0);
    let (mut parts, mut sizes) = (vec![0; strata.len()], vec![0; count]);
    let mut shares = vec![vec![0.0; totals.len()]; count];
    for group in groups {
        let strata = || group.iter().map(|&at| strata[at] as usize);
        let crowding =
            |part: usize| strata().map(|own| shares[part][own] / totals[own]).sum::<f64>();
        let emptier = |&a: &usize, &b: &usize| {
            crowding(a).total_cmp(&crowding(b)).then(sizes[a].cmp(&sizes[b]))
        };
        let part = (0..count).min_by(emptier).unwrap_or(0);
        strata().for_each(|own| shares[part][own] += 1.0 / totals[own]);
        sizes[part] += group.len();
        group.iter().for_each(|&at| parts[at] = part as u32);
    }
    parts
}
