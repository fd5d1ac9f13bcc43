//! Which column of a table stands for which column of a schema.

use foldhash::{HashMap, HashSet};

use super::{Inputs, Schema};
use crate::error::{Error, Result, listed, quoted};
use crate::input::options::nearest;
use crate::input::{Column, Data, NumberSpelling, Source, Table, loose_name, wrong_width};

/// How many spare names are compared with a missing one, to suggest the nearest.
const MOST_COMPARED: usize = 500;

impl Schema {
    /// Makes `table` a matrix or columns, as this schema reads it, and refuses one that cannot be.
    pub fn conform(&self, table: &mut Table) -> Result<()> {
        let (width, is_sparse) = (table.width(), table.is_sparse());
        let misfit = |table: &Table| {
            Err(wrong_width(table.place(0), width, self.lone_vector().unwrap_or(self.row_len())))
        };
        match (&self.inputs, &table.data) {
            (&Inputs::Matrix { width: wanted }, _) => {
                if table.is_named() && table.typed {
                    let message = format!(
                        "this model's features have no names; send each row as an array of {wanted} numbers"
                    );
                    return Err(Error::unusable("unnamed_features", message).field("x"));
                }
                if !(is_sparse || width == wanted || self.takes_wider_rows() && width > wanted) {
                    return misfit(table);
                }
                table.join_into_matrix(read_numbers)
            }
            (Inputs::Table { .. }, Data::Columns { .. }) => Ok(()),
            (Inputs::Table { .. }, Data::Matrix(rows)) => {
                let fits = |wanted: usize| width == wanted || is_sparse && width < wanted;
                let is_plain = || {
                    self.used().all(|column| column.encoding.is_plain_number())
                        && table.spelling.missing.is_empty()
                        && rows.find_not_finite().is_none()
                };
                match self.lone_vector() {
                    Some(len) if fits(len) => table.gather_into_vectors(len),
                    _ if fits(self.row_len()) && is_plain() => Ok(()),
                    _ if fits(self.row_len()) => table.split_into_columns(self.row_len()),
                    _ if !is_sparse && width == self.source_width() => {
                        table.split_into_columns(width)
                    }
                    _ => misfit(table),
                }
            }
        }
    }

    /// Whether the table has a header that this schema has no names to compare with.
    pub(super) fn ignores_header(&self, table: &Table) -> bool {
        table.is_named() && !table.typed && !self.is_named()
    }

    /// The table's column for each used one.
    pub(super) fn match_columns<'a>(&self, table: &'a Table) -> Result<Vec<&'a Column>> {
        let columns = table.columns();
        if table.is_named() && !self.ignores_header(table) {
            self.match_by_name(columns)
        } else if columns.len() == self.row_len() {
            Ok(columns.iter().collect())
        } else if columns.len() == self.source_width() {
            Ok(columns
                .iter()
                .zip(self.columns())
                .filter_map(|(column, own)| own.used().map(|_| column))
                .collect())
        } else {
            Err(wrong_width(table.place(0), columns.len(), self.row_len()))
        }
    }

    fn match_by_name<'a>(&self, columns: &'a [Column]) -> Result<Vec<&'a Column>> {
        let mut exact: HashMap<&str, Option<&Column>> = HashMap::default();
        for column in columns {
            exact.entry(&column.name).and_modify(|only| *only = None).or_insert(Some(column));
        }
        let loose = std::cell::LazyCell::new(|| self.loosely_named(columns));
        let (mut matched, mut missing) = (Vec::new(), Vec::new());
        for own in self.used() {
            match exact.get(own.name).or_else(|| loose.get(own.name)) {
                Some(&Some(column)) => matched.push(column),
                Some(None) => {
                    let message = format!("two columns could be {}; rename one", quoted(own.name));
                    return Err(Error::unusable("duplicate_column", message).column(own.name));
                }
                None => missing.push(own.name),
            }
        }
        let Some(first) = missing.first() else { return Ok(matched) };
        let names = columns.iter().take(MOST_COMPARED).map(|column| column.name.as_str());
        let spare = names.filter(|name| matched.iter().all(|column| column.name != *name));
        let advice = nearest(first, spare)
            .map_or(String::new(), |name| format!(" (the nearest one sent is {})", quoted(name)));
        let message = format!(
            "the data has no column {}{advice}; send null for a value that is unknown",
            listed(missing.iter().map(|name| quoted(name)))
        );
        Err(Error::unusable("missing_column", message).column(first))
    }

    /// For each of the training data's columns that was not sent by its exact name, the column that
    /// has its name in another case; `None` where it is not the only such pair.
    fn loosely_named<'a>(&self, columns: &'a [Column]) -> HashMap<&str, Option<&'a Column>> {
        let own = || {
            self.columns()
                .iter()
                .map(|column| column.name.as_str())
                .chain(self.target.iter().map(|target| target.name.as_str()))
        };
        let (known, sent): (HashSet<&str>, HashSet<&str>) =
            (own().collect(), columns.iter().map(|column| column.name.as_str()).collect());
        let mut alike: HashMap<String, (Vec<&str>, Vec<&Column>)> = HashMap::default();
        for name in self.used().map(|column| column.name).filter(|name| !sent.contains(name)) {
            alike.entry(loose_name(name)).or_default().0.push(name);
        }
        for column in columns.iter().filter(|column| !known.contains(column.name.as_str())) {
            alike.entry(loose_name(&column.name)).or_default().1.push(column);
        }
        let mut found = HashMap::default();
        for (names, columns) in alike.into_values().filter(|(_, columns)| !columns.is_empty()) {
            let only = (names.len() == 1 && columns.len() == 1).then_some(columns[0]);
            found.extend(names.into_iter().map(|name| (name, only)));
        }
        found
    }
}

/// The numbers of a column that nothing is known about.
fn read_numbers(source: Source<'_>) -> Result<Vec<f64>> {
    Ok(NumberSpelling::default().read(source)?.into_owned())
}
