//! One column's values, as the cells that a text format would have for them.

use bytes::Bytes;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type, Int96Type,
};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::pages::Pages;
use super::{Unpacked, chunks, damaged};
use crate::error::Result;
use crate::input::cells::Written;
use crate::input::columns::check_size;
use crate::input::date_text::{clock_text, iso_text};
use crate::input::{Cell, Cells, DAY};

/// What a cell takes beside its text or its list.
pub const CELL_BYTES: usize = 8;
/// Few enough that the text which one batch repeats from a page stays small.
const ROWS_AT_ONCE: usize = 1024;
/// Whole numbers up to this size all survive as `f64`.
const LARGEST_EXACT: u128 = 1 << 53;

/// What a stored number or string stands for.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: i32 },
    Half,
    Days,
    Moment { per_second: i64 },
    Clock { per_second: i64 },
}

struct Leaf<'a> {
    file: &'a Bytes,
    metadata: &'a ParquetMetaData,
    at: usize,
    column: ColumnDescPtr,
    unpacked: &'a Unpacked<'a>,
}

/// `leaves` are those of one of the file's fields.
pub fn read(
    file: &Bytes,
    metadata: &ParquetMetaData,
    leaves: &[usize],
    len: usize,
    unpacked: &Unpacked<'_>,
) -> Result<Cells> {
    let schema = metadata.file_metadata().schema_descr();
    let leaf = Leaf { file, metadata, at: leaves[0], column: schema.column(leaves[0]), unpacked };
    let (column, meaning) = (&leaf.column, Meaning::of(&leaf.column));
    let is_number = match meaning {
        Meaning::Plain | Meaning::Unsigned => {
            matches!(column.physical_type(), Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE)
        }
        Meaning::Decimal { .. } | Meaning::Half => true,
        _ => false,
    };
    let cells = match (leaves.len(), column.max_rep_level(), column.path().parts().len()) {
        (1, 0, 1) if is_number => Cells::Numbers(Vec::with_capacity(len)),
        (1, 0, 1) => Cells::Written(Written::with_capacity(len)),
        (1, 1, ..=3) if is_number => {
            Cells::Vectors { values: Vec::new(), ends: Vec::with_capacity(len) }
        }
        _ => {
            let mut nested = Written::with_capacity(len);
            (0..len).for_each(|_| nested.push(Cell::Nested("{}")));
            return Ok(Cells::Written(nested));
        }
    };
    let cells = match column.physical_type() {
        Type::BOOLEAN => leaf.read::<BoolType>(cells, |&value, out| push(out, Cell::Bool(value))),
        Type::FLOAT => {
            leaf.read::<FloatType>(cells, |&value, out| push(out, Cell::Number(value.into())))
        }
        Type::DOUBLE => {
            leaf.read::<DoubleType>(cells, |&value, out| push(out, Cell::Number(value)))
        }
        Type::INT32 => leaf.read::<Int32Type>(cells, |&value, out| match meaning {
            Meaning::Unsigned => meaning.push_whole(value.cast_unsigned().into(), out),
            _ => meaning.push_whole(value.into(), out),
        }),
        Type::INT64 => leaf.read::<Int64Type>(cells, |&value, out| match meaning {
            Meaning::Unsigned => meaning.push_whole(value.cast_unsigned().into(), out),
            _ => meaning.push_whole(value.into(), out),
        }),
        Type::INT96 => leaf.read::<Int96Type>(cells, |value, out| {
            push(out, Cell::Text(&iso_text(value.to_seconds())))
        }),
        Type::BYTE_ARRAY => {
            leaf.read::<ByteArrayType>(cells, |value, out| meaning.push_bytes(value.data(), out))
        }
        Type::FIXED_LEN_BYTE_ARRAY => leaf.read::<FixedLenByteArrayType>(cells, |value, out| {
            meaning.push_bytes(value.data(), out)
        }),
    }?;
    if let Cells::Written(written) = &cells {
        check_size(written)?;
    }
    if cells.len() != len {
        return Err(damaged(format_args!("it has {} values for {len} rows", cells.len())));
    }
    Ok(cells)
}

impl Leaf<'_> {
    fn read<T: DataType>(
        &self,
        mut cells: Cells,
        put: impl Fn(&T::T, &mut Cells),
    ) -> Result<Cells> {
        let (present, in_list) =
            (self.column.max_def_level(), self.column.repeated_ancestor_def_level());
        let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
        let mut counted_text = 0;
        for (chunk, rows) in chunks(self.metadata, self.at) {
            let pages = Pages::read(self.file, chunk, rows, self.unpacked.bounds)?;
            // A row of lists may be most of a chunk, and is decoded whole before it is stored.
            let listed = if matches!(cells, Cells::Vectors { .. }) { pages.levels() } else { 0 };
            if listed == 0 && pages.levels() != rows {
                return Err(damaged(format_args!(
                    "it has {} values for {rows} rows",
                    pages.levels()
                )));
            }
            self.unpacked.add(listed * CELL_BYTES)?;
            let _decoding =
                self.unpacked.bounds.memory.reserve(listed * (size_of::<T::T>() + 4))?;
            let mut reader = ColumnReaderImpl::<T>::new(self.column.clone(), Box::new(pages));
            loop {
                values.clear();
                definitions.clear();
                repetitions.clear();
                let read = reader.read_records(
                    ROWS_AT_ONCE,
                    Some(&mut definitions),
                    Some(&mut repetitions),
                    &mut values,
                );
                let (_, _, levels @ 1..) = read.map_err(damaged)? else { break };
                let mut values = values.iter();
                for at in 0..levels {
                    let level = definitions.get(at).copied().unwrap_or(present);
                    if let Cells::Vectors { ends, .. } = &mut cells
                        && repetitions.get(at) == Some(&0)
                    {
                        ends.push(ends.last().copied().unwrap_or(0));
                    }
                    match (level == present).then(|| values.next()).flatten() {
                        Some(value) => put(value, &mut cells),
                        None if listed > 0 && level < in_list => {}
                        None => push(&mut cells, Cell::Blank),
                    }
                    // A dictionary's string counts each time that it is used.
                    if let Cells::Written(written) = &cells
                        && written.text_bytes() > counted_text
                    {
                        let ahead = written.text_bytes() - counted_text + written.text_bytes() / 16;
                        self.unpacked.add(ahead)?;
                        counted_text += ahead;
                    }
                }
            }
        }
        Ok(cells)
    }
}

/// Adds a row's cell, or an item to the last row's list.
#[inline]
fn push(cells: &mut Cells, cell: Cell<'_>) {
    let number = || if let Cell::Number(number) = cell { number } else { f64::NAN };
    match cells {
        Cells::Numbers(numbers) => numbers.push(number()),
        Cells::Written(written) => written.push(cell),
        Cells::Vectors { values, ends } => {
            values.push(number());
            ends.last_mut().into_iter().for_each(|end| *end = values.len());
        }
    }
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => 1_000_000_000,
        };
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => {
                Self::Moment { per_second: per_second(&time.unit) }
            }
            (Some(LogicalType::Time(time)), _) => {
                Self::Clock { per_second: per_second(&time.unit) }
            }
            (Some(LogicalType::Float16), _) => Self::Half,
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: column.type_scale() },
            (_, ConvertedType::DATE) => Self::Days,
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Moment { per_second: 1_000 },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Moment { per_second: 1_000_000 },
            (_, ConvertedType::TIME_MILLIS) => Self::Clock { per_second: 1_000 },
            (_, ConvertedType::TIME_MICROS) => Self::Clock { per_second: 1_000_000 },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }

    #[inline]
    fn push_whole(self, value: i128, cells: &mut Cells) {
        match self {
            Self::Days => push(cells, Cell::Text(&iso_text((value as i64).saturating_mul(DAY)))),
            Self::Moment { per_second } => {
                push(cells, Cell::Text(&iso_text((value as i64).div_euclid(per_second))))
            }
            Self::Clock { per_second } => {
                push(cells, Cell::Text(&clock_text(value as i64 / per_second)))
            }
            // Its text is rounded once, and so to the number that a CSV would give.
            Self::Decimal { scale: scale @ 1.. } => {
                push(cells, Cell::Number(format!("{value}e-{scale}").parse().unwrap_or(f64::NAN)))
            }
            _ if value.unsigned_abs() <= LARGEST_EXACT
                || matches!(cells, Cells::Vectors { .. }) =>
            {
                push(cells, Cell::Number(value as i64 as f64))
            }
            _ => push_long(value, cells),
        }
    }

    fn push_bytes(self, bytes: &[u8], cells: &mut Cells) {
        match (self, bytes) {
            (Self::Half, &[low, high]) => {
                push(cells, Cell::Number(half::f16::from_le_bytes([low, high]).into()))
            }
            (Self::Decimal { .. }, [first, rest @ ..]) => {
                let value = rest.iter().fold(i128::from(first.cast_signed()), |value, &byte| {
                    value << 8 | i128::from(byte)
                });
                self.push_whole(value, cells)
            }
            _ => match str::from_utf8(bytes) {
                Ok(text) => push(cells, Cell::Text(text)),
                Err(_) => push(
                    cells,
                    Cell::Text(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()),
                ),
            },
        }
    }
}

/// A whole number that `f64` would round, such as an identifier, turns its column to text.
#[cold]
fn push_long(value: i128, cells: &mut Cells) {
    if let Cells::Numbers(numbers) = cells {
        let mut written = Written::with_capacity(numbers.capacity());
        numbers.iter().for_each(|&number| written.push(Cell::Number(number)));
        *cells = Cells::Written(written);
    }
    push(cells, Cell::Numeral(&value.to_string()));
}
