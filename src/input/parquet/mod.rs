//! Parquet files, read column by column and in parallel.

mod claims;
mod column;
mod pages;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use rayon::prelude::*;
use svm::Reservation;

use super::{Bounds, Column, Data, Table, guarded};
use crate::error::{Error, Result, quoted};

/// What parsed metadata takes, for each of its bytes.
const METADATA_GROWTH: usize = 40;

/// What the columns of one file have unpacked to, which counts against the limits as it grows.
struct Unpacked<'a> {
    bytes: AtomicUsize,
    held: Mutex<Reservation>,
    bounds: Bounds<'a>,
}

impl Unpacked<'_> {
    fn add(&self, bytes: usize) -> Result<()> {
        self.bounds.check_unpacked(bytes)?;
        self.bounds.check_unpacked(self.bytes.fetch_add(bytes, Relaxed) + bytes)?;
        Ok(self.held.lock().unwrap_or_else(PoisonError::into_inner).grow(bytes)?)
    }
}

pub fn read(bytes: &Bytes, bounds: Bounds<'_>) -> Result<Table> {
    let footer = footer(bytes)?;
    claims::check_nesting(footer).ok_or_else(|| damaged("its footer cannot be read"))?;
    let _metadata = bounds.memory.reserve(footer.len() * METADATA_GROWTH)?;
    guarded(|| read_columns(bytes, bounds), || damaged("its contents do not fit each other"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::unreadable("invalid_parquet", format!("the Parquet file cannot be read: {cause}"))
}

fn footer(bytes: &[u8]) -> Result<&[u8]> {
    match bytes.split_last_chunk() {
        Some((rest, &[a, b, c, d, b'P', b'A', b'R', b'1'])) => (rest.len())
            .checked_sub(u32::from_le_bytes([a, b, c, d]) as usize)
            .map(|start| &rest[start..])
            .ok_or_else(|| damaged("its footer is longer than the file")),
        Some((_, [.., b'P', b'A', b'R', b'E'])) => Err(damaged("it is encrypted")),
        _ if bytes.starts_with(b"PAR1") => {
            Err(damaged("it is cut short; with curl, send it with `--data-binary`"))
        }
        _ => Err(damaged("it does not start and end as one")),
    }
}

fn read_columns(bytes: &Bytes, bounds: Bounds<'_>) -> Result<Table> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(bytes).map_err(damaged)?;
    let rows = |group: &parquet::file::metadata::RowGroupMetaData| {
        usize::try_from(group.num_rows()).unwrap_or(usize::MAX)
    };
    let len = metadata.row_groups().iter().map(rows).fold(0, usize::saturating_add);
    let schema = metadata.file_metadata().schema_descr();
    let leaves: Vec<usize> = (0..schema.num_columns()).collect();
    let fields: Vec<&[usize]> = leaves
        .chunk_by(|&a, &b| schema.get_column_root_idx(a) == schema.get_column_root_idx(b))
        .collect();
    bounds.check_rows(len)?;
    bounds.check_features(fields.len().saturating_sub(1))?;
    let unpacked = Unpacked { bytes: 0.into(), held: bounds.memory.nothing().into(), bounds };
    // Every cell is counted before any is read, so that a file that is far too large costs nothing.
    unpacked.add(len.saturating_mul(fields.len() * column::CELL_BYTES))?;
    let read = |leaves: &&[usize]| {
        let name = schema.get_column_root(leaves[0]).name();
        let cells = column::read(bytes, &metadata, leaves, len, &unpacked)
            .map_err(|error| error.within(format!("column {}", quoted(name))).column(name))?;
        Ok(Column { name: name.trim().into(), cells })
    };
    let columns = fields.par_iter().map(read).collect::<Result<_>>()?;
    let held = unpacked.held.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(Table::new(Data::Columns { columns, named: true, len }, held))
}

/// The pages of one leaf in each group of rows.
fn chunks(
    metadata: &ParquetMetaData,
    leaf: usize,
) -> impl Iterator<Item = (&parquet::file::metadata::ColumnChunkMetaData, usize)> {
    metadata.row_groups().iter().map(move |group| (group.column(leaf), group.num_rows() as usize))
}
