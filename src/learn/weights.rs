//! How much each row counts: its own weight, times its class's.

use super::Recipe;
use super::columns::Instruction;
use super::recipe::{ClassWeight, SampleWeight, weight};
use super::targets::{Targets, class_finder};
use crate::error::{Error, Result};
use crate::input::{NumberSurvey, Table};
use crate::model::ColumnKind;

/// One for each row of the table, which still has its target.
pub fn sample_weights(
    table: &Table,
    recipe: &Recipe,
    instructions: &mut [Instruction],
) -> Result<Vec<f64>> {
    match &recipe.sample_weight {
        None => Ok(vec![1.0; table.len()]),
        Some(SampleWeight::List(weights)) if weights.len() == table.len() => Ok(weights.clone()),
        Some(SampleWeight::List(weights)) => Err(Error::option(
            "sample_weight",
            format!("has {} weights for {} rows", weights.len(), table.len()),
        )),
        Some(SampleWeight::Column(reference)) => {
            let at = table.find("sample_weight", reference)?;
            instructions[at] =
                Instruction::LeaveOut(ColumnKind::Weight, "it holds the rows' weights");
            let source = table.source(&table.columns()[at]);
            Ok(NumberSurvey::of(source)?.settle(source, None)?.1)
        }
    }
}

pub fn check_weights(table: &Table, weights: &[f64], rows: &[u32]) -> Result<()> {
    let Some(row) =
        rows.iter().map(|&row| row as usize).find(|&row| weight(weights[row]).is_none())
    else {
        return Ok(());
    };
    let message = format!(
        "for {} is {}; a weight is a number that is not negative",
        table.place(row),
        weights[row]
    );
    Err(Error::option("sample_weight", message).at(table.place(row)))
}

/// Each class's total weight among `rows`.
pub fn class_totals(targets: &Targets, rows: &[u32], weights: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; targets.classes().map_or(1, <[_]>::len)];
    rows.iter().for_each(|&row| totals[targets.class(row) as usize] += weights[row as usize]);
    totals
}

/// A factor for each class, or none if they are not weighed.
pub fn class_weights(
    targets: &Targets,
    recipe: &Recipe,
    rows: &[u32],
    weights: &[f64],
) -> Result<Vec<f64>> {
    let (Some(classes), Some(class_weight)) = (targets.classes(), &recipe.class_weight) else {
        return Ok(Vec::new());
    };
    match class_weight {
        ClassWeight::Balanced => Ok(balanced(&class_totals(targets, rows, weights))),
        ClassWeight::ByLabel(given) => {
            let mut factors = vec![1.0; classes.len()];
            let find = class_finder("class_weight", classes);
            for (label, weight) in given {
                factors[find(label)? as usize] = *weight;
            }
            Ok(factors)
        }
    }
}

/// The factors that give classes of these total weights the same.
pub fn balanced(totals: &[f64]) -> Vec<f64> {
    let mean =
        totals.iter().sum::<f64>() / totals.iter().filter(|&&total| total > 0.0).count() as f64;
    totals.iter().map(|&total| if total > 0.0 { mean / total } else { 0.0 }).collect()
}
