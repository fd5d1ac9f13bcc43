//! Metrics for each model. Ids and classes are the callers' own, so only so many get a series each.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::add;

const MOST_MODELS: usize = 100;
const MOST_CLASSES: usize = 20;
const LONGEST_CLASS: usize = 64;
/// What the rest are counted under. No id has brackets.
const OTHERS: &str = "(other)";

type Labels = Vec<(&'static str, String)>;

pub struct ModelMetrics {
    rows: Family<Labels, Counter>,
    predictions: Family<Labels, Counter>,
    cells: Family<Labels, Counter>,
    cell_kinds: Vec<&'static str>,
    named: Mutex<HashMap<String, Named>>,
}

/// An id that has series of its own.
#[derive(Default)]
struct Named {
    /// Over all its versions.
    classes: Vec<String>,
    /// Each loaded version that counts here has a copy.
    in_use: Arc<()>,
}

/// The counters of one version.
pub struct ModelSeries {
    rows: Counter,
    by_class: Vec<Counter>,
    cells: Vec<Counter>,
    _in_use: Option<Arc<()>>,
}

fn labels(model: &str, more: Option<(&'static str, &str)>) -> Labels {
    [("model", model)].into_iter().chain(more).map(|(name, value)| (name, value.into())).collect()
}

impl ModelMetrics {
    pub(super) fn new(all: &mut Registry, cell_kinds: Vec<&'static str>) -> Self {
        let mut family = |name, help| add(all, name, help, Family::default());
        Self {
            rows: family("model_rows", "Rows predicted by each model"),
            predictions: family("model_predictions", "Rows that each model gave each class"),
            cells: family("model_cells", "Cells that were filled in, unseen or out of range"),
            cell_kinds,
            named: Mutex::default(),
        }
    }

    fn named(&self) -> MutexGuard<'_, HashMap<String, Named>> {
        self.named.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When all names are taken, a model that is no longer loaded gives up its own.
    pub fn series(&self, id: &str, classes: impl Iterator<Item = String>) -> ModelSeries {
        let mut named = self.named();
        if named.len() >= MOST_MODELS && !named.contains_key(id) {
            let idle = named.extract_if(|_, other| Arc::strong_count(&other.in_use) == 1).next();
            idle.iter().for_each(|(id, idle)| self.remove(id, idle));
        }
        let has_name = named.len() < MOST_MODELS || named.contains_key(id);
        let (model, mut own) =
            if has_name { (id, Some(named.entry(id.into()).or_default())) } else { (OTHERS, None) };
        let counter = |family: &Family<Labels, Counter>, more: Option<(&'static str, &str)>| {
            family.get_or_create(&labels(model, more)).clone()
        };
        let of_class = |class: String| {
            let class: String = class.chars().take(LONGEST_CLASS).collect();
            let has_name = own.as_mut().is_some_and(|own| own.names_class(&class));
            counter(&self.predictions, Some(("class", if has_name { &class } else { OTHERS })))
        };
        ModelSeries {
            rows: counter(&self.rows, None),
            by_class: classes.map(of_class).collect(),
            cells: self
                .cell_kinds
                .iter()
                .map(|&kind| counter(&self.cells, Some(("kind", kind))))
                .collect(),
            _in_use: own.map(|own| own.in_use.clone()),
        }
    }

    pub fn forget(&self, id: &str) {
        let mut named = self.named();
        named.remove(id).iter().for_each(|own| self.remove(id, own));
    }

    fn remove(&self, id: &str, own: &Named) {
        self.rows.remove(&labels(id, None));
        for class in own.classes.iter().map(String::as_str).chain([OTHERS]) {
            self.predictions.remove(&labels(id, Some(("class", class))));
        }
        for &kind in &self.cell_kinds {
            self.cells.remove(&labels(id, Some(("kind", kind))));
        }
    }
}

impl Named {
    fn names_class(&mut self, class: &str) -> bool {
        let is_named = self.classes.iter().any(|own| own == class);
        let is_added = !is_named && self.classes.len() < MOST_CLASSES;
        self.classes.extend(is_added.then(|| class.to_owned()));
        is_named || is_added
    }
}

impl ModelSeries {
    /// `classes` has one for each row, or none.
    pub fn count_rows(&self, rows: usize, classes: &[u32]) {
        self.rows.inc_by(rows as u64);
        if let &[class] = classes {
            self.by_class[class as usize].inc();
            return;
        }
        let mut counts = vec![0; self.by_class.len()];
        classes.iter().for_each(|&class| counts[class as usize] += 1);
        self.by_class.iter().zip(counts).for_each(|(counter, count)| _ = counter.inc_by(count));
    }

    /// `kind` is a place among the kinds that the metrics were made with.
    pub fn count_cells(&self, kind: usize, cells: usize) {
        if cells > 0 {
            self.cells[kind].inc_by(cells as u64);
        }
    }
}
