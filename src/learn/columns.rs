//! What each column of a table is for, and what a model must remember about it.

use super::Recipe;
use super::census::{Census, ENOUGH_TO_TELL, occurring};
use crate::error::{Error, Result, quoted};
use crate::input::{Column, Table, Values};
use crate::model::{Field, Role, TargetColumn, Warning};

/// What the caller said about a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    None,
    Use,
    Categorical,
    Ignore,
    Unlisted,
    Weight,
}

/// The caller's wish for each column of the table, which still has its target.
pub fn wishes(table: &Table, recipe: &Recipe) -> Result<Vec<Wish>> {
    let mut wishes = vec![
        if recipe.features.is_some() { Wish::Unlisted } else { Wish::None };
        table.columns().len()
    ];
    let features = recipe.features.as_deref().unwrap_or_default();
    for (option, references, wish) in [
        ("features", features, Wish::Use),
        ("categorical", &recipe.categorical, Wish::Categorical),
        ("ignore", &recipe.ignore, Wish::Ignore),
    ] {
        for reference in references {
            let own = &mut wishes[table.find(option, reference)?];
            if *own != Wish::Unlisted || wish != Wish::Categorical {
                *own = wish;
            }
        }
    }
    Ok(wishes)
}

/// Decides each column's role from the training `rows`.
pub fn assign_roles(
    table: &Table,
    target: Option<&TargetColumn>,
    wishes: &[Wish],
    rows: &[u32],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    let mut names: foldhash::HashSet<&str> =
        target.iter().map(|target| target.name.as_str()).collect();
    for (position, (column, &wish)) in table.columns().iter().zip(wishes).enumerate() {
        let left_out =
            |kind: &str, reason: &str| Role::LeftOut { kind: kind.into(), reason: reason.into() };
        let role = match wish {
            Wish::Ignore => left_out("ignored", "it is named in `ignore`"),
            Wish::Unlisted => left_out("ignored", "it is not named in `features`"),
            Wish::Weight => left_out("weight", "it holds the rows' weights"),
            Wish::Categorical => fit_category(table, column, rows),
            Wish::Use | Wish::None => {
                match examine(table, column, rows, position == 0 && wishes.len() > 1)? {
                    Verdict { objection: Some((kind, reason)), .. }
                        if wish == Wish::None || ["empty", "nested"].contains(&kind) =>
                    {
                        let message = format!(
                            "column {} was left out: {reason}; to use it, name it in `features` or `categorical`",
                            quoted(&column.name)
                        );
                        warnings.push(Warning::new("column_left_out", message));
                        left_out(kind, reason)
                    }
                    Verdict { is_number: true, .. } => fit_number(table, column, rows)?,
                    Verdict { .. } => fit_category(table, column, rows),
                }
            }
        };
        let field = Field { name: column.name.clone(), role };
        if field.is_used() && !names.insert(column.name.as_str()) {
            return Err(Error::unusable(
                "duplicate_column",
                format!("two columns are called {}; rename one", quoted(&column.name)),
            )
            .column(&column.name));
        }
        fields.push(field);
    }
    Ok(fields)
}

/// The same roles, with the medians and categories of other rows.
pub fn refit(table: &Table, fields: &[Field], rows: &[u32]) -> Result<Vec<Field>> {
    let refit = |(field, column): (&Field, &Column)| {
        let role = match &field.role {
            Role::Number { .. } => fit_number(table, column, rows)?,
            Role::Category { .. } => fit_category(table, column, rows),
            left_out @ Role::LeftOut { .. } => left_out.clone(),
        };
        Ok(Field { name: field.name.clone(), role })
    };
    fields.iter().zip(table.columns()).map(refit).collect()
}

pub fn present_numbers(numbers: &[f64], rows: &[u32]) -> Vec<f64> {
    rows.iter().map(|&row| numbers[row as usize]).filter(|number| !number.is_nan()).collect()
}

fn fit_number(table: &Table, column: &Column, rows: &[u32]) -> Result<Role> {
    let mut present = present_numbers(&table.numbers(&column.name, &column.values)?, rows);
    let count = present.len();
    if count == 0 {
        return Ok(Role::Number { median: 0.0 });
    }
    let (below, &mut middle, _) = present.select_nth_unstable_by(count / 2, f64::total_cmp);
    let other =
        if count % 2 == 1 { middle } else { below.iter().copied().fold(f64::MIN, f64::max) };
    Ok(Role::Number { median: middle.midpoint(other) })
}

fn fit_category(table: &Table, column: &Column, rows: &[u32]) -> Role {
    let coded = column.values.coded();
    let mut categories: Vec<Option<String>> =
        occurring(&coded, Some(rows)).map(|(cell, _)| table.spelling.category_of(cell)).collect();
    categories.sort_unstable();
    categories.dedup();
    Role::Category { categories }
}

struct Verdict {
    is_number: bool,
    /// The kind of useless column that it is, and how that shows.
    objection: Option<(&'static str, &'static str)>,
}

fn examine(table: &Table, column: &Column, rows: &[u32], is_first: bool) -> Result<Verdict> {
    let is_named_id = table.is_named() && is_named_like_an_id(&column.name);
    if let Values::Coded(coded) = &column.values {
        let census = Census::of(table, coded, Some(rows));
        if census.has_text() {
            let objection = census.objection(is_named_id);
            if !census.is_numbers_with_strays()
                || objection
                    .is_some_and(|(kind, _)| is_named_id || ["date", "nested"].contains(&kind))
            {
                return Ok(Verdict { is_number: false, objection });
            }
        }
    }
    let numbers = table.numbers(&column.name, &column.values).map_err(|mut error| {
        error.details.error.push_str(", or name the column in `categorical` or `ignore`");
        error
    })?;
    let present =
        || rows.iter().map(|&row| numbers[row as usize]).filter(|number| !number.is_nan());
    let counts_up = || {
        matches!(numbers[0], 0.0 | 1.0) && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0)
    };
    let nearly_all_differ = || {
        let distinct: foldhash::HashSet<u64> = present().map(f64::to_bits).collect();
        distinct.len() >= 3 && 10 * distinct.len() >= 9 * present().count()
    };
    let others_remain = table.width() > 1;
    let objection = if present().next().is_none() {
        Some(("empty", "it has no values"))
    } else if others_remain
        && (is_named_id || is_first && rows.len() >= 3 * ENOUGH_TO_TELL)
        && counts_up()
    {
        Some(("row_number", "it numbers the rows"))
    } else if others_remain
        && is_named_id
        && present().all(|number| number.fract() == 0.0)
        && nearly_all_differ()
    {
        Some(("identifier", "it is an identifier, different in nearly every row"))
    } else if column
        .name
        .to_lowercase()
        .split(|sign: char| !sign.is_alphabetic())
        .any(|word| word == "date")
        && present().all(is_day_number)
    {
        Some(("date", "it holds dates written as numbers"))
    } else {
        None
    };
    Ok(Verdict { is_number: true, objection })
}

/// Like 20240301, or a spreadsheet's count of days, from 1954 to 2119.
fn is_day_number(number: f64) -> bool {
    (20_000.0..80_000.0).contains(&number) || (19e6..22e6).contains(&number)
}

fn is_named_like_an_id(name: &str) -> bool {
    let lower = name.to_lowercase();
    let mut words =
        lower.split(|sign: char| !sign.is_alphanumeric()).filter(|word| !word.is_empty());
    let (first, last) =
        (words.next().unwrap_or(if name == "#" { "id" } else { "" }), words.next_back());
    ["id", "unnamed"].contains(&first)
        || last.is_none()
            && ["index", "idx", "row", "rowid", "rownames", "rownumber", "no", "nr"]
                .contains(&first)
        || ["id", "uid", "uuid", "guid"].contains(&last.unwrap_or(first))
        || name.ends_with("Id")
        || name.strip_suffix("ID").is_some_and(|stem| stem.ends_with(char::is_lowercase))
        || ["customer", "user", "passenger", "patient", "order", "item", "product", "record"]
            .iter()
            .any(|stem| lower.strip_prefix(stem) == Some("id"))
}
