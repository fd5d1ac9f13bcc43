//! Tensors of the Open Inference Protocol, in JSON or in binary.

use serde::Deserialize;
use serde_json::value::RawValue;
use svm::Rows;
use utoipa::ToSchema;

use super::columns::{ColumnsBuilder, numbered};
use super::npy::Element;

use super::{Bounds, Cell, Column, Data, Expected, Spelling, Table, json, loose_name};
use crate::error::{Error, Result, quoted};

#[derive(Deserialize, ToSchema)]
#[schema(as = InputTensor)]
pub struct Tensor<'a> {
    name: String,
    shape: Vec<usize>,
    /// `FP16`, `FP32`, `FP64`, `INT8`…`INT64`, `UINT8`…`UINT64`, `BOOL` or `BYTES`.
    datatype: String,
    /// The values in row-major order, unless they follow the JSON in binary.
    #[serde(borrow)]
    #[schema(value_type = Option<Vec<serde_json::Value>>)]
    data: Option<&'a RawValue>,
    #[schema(inline)]
    parameters: Option<Parameters>,
}

#[derive(Deserialize, ToSchema)]
struct Parameters {
    binary_data_size: Option<usize>,
}

/// A lone tensor holds whole rows, whatever its name. Several hold one named column each.
pub fn read_tensors(
    tensors: &[Tensor<'_>],
    mut binary: &[u8],
    expected: &Expected<'_>,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let is_column = tensors.len() > 1 || expected.takes_lone_values();
    let read = |tensor: &Tensor<'_>| {
        let is_vector =
            expected.vectors.iter().any(|name| loose_name(name) == loose_name(&tensor.name));
        let needs_cells = expected.needs_cells && !is_vector;
        let table = tensor.read(&mut binary, is_column && !is_vector, needs_cells, bounds);
        let mut table = table.map_err(|error| {
            error.within(format!("input {}", quoted(&tensor.name))).field("inputs")
        })?;
        if is_vector {
            table.gather_into_vectors(table.width())?;
        }
        Ok(table)
    };
    let mut tables = tensors.iter().map(read).collect::<Result<Vec<Table>>>()?;
    let invalid = |message: String| Error::unusable("invalid_tensor", message).field("inputs");
    if !binary.is_empty() {
        return Err(invalid(format!(
            "{} bytes follow the last input's `binary_data_size`",
            binary.len()
        )));
    }
    let len = tables.first().map(Table::len).ok_or_else(|| invalid("`inputs` is empty".into()))?;
    let spelling = Spelling { missing: expected.missing.clone(), ..Spelling::default() };
    if tables.len() == 1 {
        return Ok(Table { spelling, ..tables.remove(0) });
    }
    let (mut columns, mut held) = (Vec::new(), bounds.memory.nothing());
    for (mut table, tensor) in tables.into_iter().zip(tensors) {
        if (table.len(), table.width()) != (len, 1) {
            return Err(invalid(format!(
                "input {} has shape {:?}; each of several inputs is one column, [{len}] or [{len}, 1]",
                quoted(&tensor.name),
                tensor.shape
            )));
        }
        held.grow(table.held.bytes())?;
        columns.push(Column { name: tensor.name.clone(), cells: table.remove(0).cells });
    }
    Ok(Table { spelling, ..Table::new(Data::Columns { columns, named: true, len }, held) })
}

impl Tensor<'_> {
    fn read(
        &self,
        binary: &mut &[u8],
        is_column: bool,
        needs_cells: bool,
        bounds: Bounds<'_>,
    ) -> Result<Table> {
        let invalid = |message: String| Error::unusable("invalid_tensor", message);
        let (len, width) = match self.shape[..] {
            [len, width] if len > 0 && width > 0 => (len, width),
            [count @ (1..)] if is_column => (count, 1),
            [count @ (1..)] => (1, count),
            _ => {
                return Err(invalid(format!(
                    "its shape is {:?}; it must be [rows, columns], with at least one of each",
                    self.shape
                )));
            }
        };
        bounds.check_rows(len)?;
        bounds.check_features(width)?;
        let element = match self.datatype.as_str() {
            "BYTES" => None,
            other => Some(element(other).ok_or_else(|| {
                invalid(format!("the datatype {} is not supported", quoted(other)))
            })?),
        };
        let mismatch = || {
            invalid(format!("its data does not hold {len} × {width} values of {}", self.datatype))
        };
        let packed = self.parameters.as_ref().and_then(|parameters| parameters.binary_data_size);
        let packed = packed
            .map(|size| {
                binary.split_off(..size).ok_or_else(|| {
                    invalid(format!("its `binary_data_size` is {size}, but fewer bytes are left"))
                })
            })
            .transpose()?;
        let text = self.data.map(|data| data.get().as_bytes());
        // Every value takes a byte at least, so a shape that lies allocates nothing.
        let size = packed
            .or(text)
            .ok_or_else(|| invalid("it has neither `data` nor `binary_data_size`".into()))?
            .len();
        if len.saturating_mul(width) > size {
            return Err(mismatch());
        }
        let held =
            bounds.memory.reserve(if packed.is_some() { len * width * 8 } else { size * 4 })?;
        let rows = match (element, packed, text.unwrap_or_default()) {
            (Some(element), Some(packed), _) if packed.len() == len * width * element.size => {
                if let Some(numerals) = element.long_numerals(packed).filter(|_| needs_cells) {
                    return read_numerals(numerals, len, width, bounds);
                }
                element.decode(packed, len, width, false)
            }
            (Some(_), Some(_), _) => return Err(mismatch()),
            (Some(_), None, text) if !needs_cells => {
                let values = Some(json::read_flat_numbers(text, width)?)
                    .filter(|values| values.len() == len * width);
                Rows::dense(len, width, values.ok_or_else(mismatch)?)
            }
            (None, Some(packed), _) => {
                return read_strings(packed, len, width, bounds)?.ok_or_else(mismatch);
            }
            (_, None, text) => {
                return Some(json::read_flat_cells(text, width, bounds)?)
                    .filter(|table| table.len() == len)
                    .ok_or_else(mismatch);
            }
        };
        Ok(Table::new(Data::Matrix(rows), held))
    }
}

fn element(datatype: &str) -> Option<Element> {
    let (family, bits) = datatype
        .split_at(datatype.find(|sign: char| sign.is_ascii_digit()).unwrap_or(datatype.len()));
    let kind = match family {
        "BOOL" if bits.is_empty() => return Element::of_dtype("|b1"),
        "FP" => 'f',
        "INT" => 'i',
        "UINT" => 'u',
        _ => return None,
    };
    Element::of_dtype(&format!(
        "<{kind}{}",
        bits.parse::<u8>().ok().filter(|bits| bits % 8 == 0)? / 8
    ))
}

/// Strings, each after its length in four bytes. `None` if they are not exactly that.
fn read_strings(
    mut packed: &[u8],
    len: usize,
    width: usize,
    bounds: Bounds<'_>,
) -> Result<Option<Table>> {
    let mut builder = ColumnsBuilder::with_columns(numbered(width), len, bounds)?;
    let mut next = || {
        let size = u32::from_le_bytes(packed.split_off(..4)?.try_into().ok()?);
        str::from_utf8(packed.split_off(..size as usize)?).ok()
    };
    for _ in 0..len {
        for column in 0..width {
            let Some(text) = next() else { return Ok(None) };
            builder.push(column, Cell::Text(text));
        }
        builder.end_row(width)?;
    }
    packed.is_empty().then(|| builder.finish(false)).transpose()
}

fn read_numerals(
    mut numerals: impl Iterator<Item = String>,
    len: usize,
    width: usize,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let mut builder = ColumnsBuilder::with_columns(numbered(width), len, bounds)?;
    for _ in 0..len {
        for (column, numeral) in (0..width).zip(&mut numerals) {
            builder.push(column, Cell::Numeral(&numeral));
        }
        builder.end_row(width)?;
    }
    builder.finish(false)
}
