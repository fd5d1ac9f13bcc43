//! What differs between two versions.

use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::Report;
use crate::input::options::plain;

#[derive(Debug, Serialize, ToSchema)]
pub struct Change {
    /// An option, or `data`, `rows`, `columns` or `classes`.
    name: String,
    /// `null` if there was none. Of `columns` and `classes`, only those that were lost.
    from: Value,
    /// `null` if there is none. Of `columns` and `classes`, only those that were gained.
    to: Value,
}

impl Report {
    pub fn changes_since(&self, before: &Self) -> Vec<Change> {
        let (from, to) = match (&before.provenance.options, &self.provenance.options) {
            (Some(from), Some(to)) => (from.clone(), to.clone()),
            _ => (before.resolved_options(), self.resolved_options()),
        };
        let names = from.keys().chain(to.keys().filter(|&name| !from.contains_key(name)));
        let options = names.map(|name| (name.as_str(), json!(from.get(name)), json!(to.get(name))));

        let digest =
            |report: &Self| report.provenance.data.as_ref().map(|data| data.sha256.clone());
        let data = (digest(before) != digest(self))
            .then(|| ("data", json!(before.provenance.data), json!(self.provenance.data)));
        let rows = ("rows", json!(before.training.rows), json!(self.training.rows));
        let sets =
            [("columns", Self::used_columns as fn(&Self) -> _), ("classes", Self::class_values)];
        let sets = sets.map(|(name, items)| {
            let (from, to) = (items(before), items(self));
            (name, not_among(&from, &to), not_among(&to, &from))
        });
        (options.chain(data).chain([rows]).chain(sets))
            .filter(|(_, from, to)| !is_same(from, to))
            .map(|(name, from, to)| Change { name: name.into(), from, to })
            .collect()
    }

    fn resolved_options(&self) -> Map<String, Value> {
        serde_json::from_value(json!(self.params)).unwrap_or_default()
    }

    fn used_columns(&self) -> Vec<Value> {
        let used = self.columns.iter().flatten().filter(|column| column.used);
        used.map(|column| json!(column.name)).collect()
    }

    fn class_values(&self) -> Vec<Value> {
        self.classes.iter().flatten().map(|class| json!(class)).collect()
    }
}

fn not_among(items: &[Value], others: &[Value]) -> Value {
    let others: foldhash::HashSet<&Value> = others.iter().collect();
    items.iter().filter(|item| !others.contains(item)).cloned().collect()
}

/// An option is the same whether it came as JSON or as the text of a query.
fn is_same(from: &Value, to: &Value) -> bool {
    let items = |value: &Value| match value {
        Value::Array(items) => items.iter().map(plain).collect(),
        value => Vec::from_iter(plain(value).split(',').map(|item| item.trim().to_owned())),
    };
    let (from, to): (Vec<String>, Vec<String>) = (items(from), items(to));
    let are_equal =
        |(a, b): (&String, &String)| a == b || a.parse::<f64>().is_ok_and(|a| Ok(a) == b.parse());
    from.len() == to.len() && from.iter().zip(&to).all(are_equal)
}
