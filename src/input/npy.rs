//! NumPy's `.npy` files, and the packed numbers that binary tensors share with them.

use ndarray::{Array2, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use svm::Rows;

use super::{Bounds, Data, Expected, Table};
use crate::error::{Error, Result, quoted};

/// NumPy writes about 120 bytes for the arrays that are read here, and the parser recurses.
const LONGEST_HEADER: usize = 4096;
const MOST_BRACKETS: usize = 8;

pub fn read(bytes: &[u8], expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
    let unreadable = |cause: String| {
        Error::unreadable("invalid_npy", format!("the .npy file cannot be read: {cause}"))
    };
    let declared = match *bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => {
            10 + usize::from(u16::from_le_bytes([a, b]))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d, ..] => {
            12 + u32::from_le_bytes([a, b, c, d]) as usize
        }
        _ => return Err(unreadable("it does not start as one; write it with numpy.save".into())),
    };
    let Some((mut header, data)) =
        bytes.split_at_checked(declared).filter(|_| declared <= LONGEST_HEADER)
    else {
        return Err(unreadable(format!(
            "its header claims {declared} bytes, in a body of {}",
            bytes.len()
        )));
    };
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(unreadable("its header describes no plain array of numbers".into()));
    }
    let header = Header::from_reader(&mut header).map_err(|error| unreadable(error.to_string()))?;
    let dtype = header.type_descriptor.as_string().map_or("a structure", String::as_str);
    let element = Element::of_dtype(dtype).ok_or_else(|| {
        Error::unusable(
            "invalid_npy",
            format!(
                "the array's dtype is {}; it must be real, integer or boolean, of at most 64 bits",
                quoted(dtype)
            ),
        )
    })?;
    let (len, width) = match header.shape[..] {
        [len, width] => (len, width),
        [count] if expected.is_training || expected.takes_lone_values() => (count, 1),
        [count] => (1, count),
        _ => {
            return Err(Error::unusable(
                "invalid_npy",
                format!("the array has shape {:?}; it must be rows × columns", header.shape),
            ));
        }
    };
    if len.checked_mul(width).and_then(|count| count.checked_mul(element.size)) != Some(data.len())
    {
        return Err(unreadable(format!(
            "its header claims {len} × {width} values of {} bytes, but {} bytes follow",
            element.size,
            data.len()
        )));
    }
    bounds.check_rows(len)?;
    bounds.check_features(width.saturating_sub(1))?;
    let is_fortran = header.layout.is_fortran();
    let held = bounds
        .memory
        .reserve(element.decoded_bytes(len * width) * if is_fortran { 2 } else { 1 })?;
    Ok(Table::new(Data::Matrix(element.decode(data, len, width, is_fortran)), held))
}

/// A kind of packed number.
#[derive(Clone, Copy)]
pub struct Element {
    /// NumPy's letter: `f`, `i`, `u` or `b`.
    kind: u8,
    pub size: usize,
    big_endian: bool,
}

impl Element {
    pub fn of_dtype(dtype: &str) -> Option<Self> {
        let &[order @ (b'<' | b'>' | b'|' | b'='), kind, size] = dtype.as_bytes() else {
            return None;
        };
        let known = matches!(
            (kind, size),
            (b'f', b'2' | b'4' | b'8') | (b'i' | b'u', b'1' | b'2' | b'4' | b'8') | (b'b', b'1')
        );
        known.then(|| Self { kind, size: usize::from(size - b'0'), big_endian: order == b'>' })
    }

    /// Whether `f32` holds every such number exactly.
    fn fits_f32(self) -> bool {
        self.size <= 2 || (self.kind, self.size) == (b'f', 4)
    }

    pub fn decoded_bytes(self, count: usize) -> usize {
        count * if self.fits_f32() { 4 } else { 8 }
    }

    /// The digits of each little-endian number, if it is a whole one that `f64` could round.
    pub fn long_numerals(self, data: &[u8]) -> Option<impl Iterator<Item = String>> {
        let numeral = move |&bytes: &[u8; 8]| match self.kind {
            b'i' => i64::from_le_bytes(bytes).to_string(),
            _ => u64::from_le_bytes(bytes).to_string(),
        };
        (self.size == 8 && self.kind != b'f').then(|| data.as_chunks().0.iter().map(numeral))
    }

    /// `data` must hold exactly `len × width` numbers.
    pub fn decode(self, data: &[u8], len: usize, width: usize, by_columns: bool) -> Rows {
        let shape = (len, width).set_f(by_columns);
        macro_rules! rows {
            ($packed:ty, $convert:expr) => {{
                let chunks = data.as_chunks().0.iter();
                let values = if self.big_endian {
                    chunks.map(|&bytes| $convert(<$packed>::from_be_bytes(bytes))).collect()
                } else {
                    chunks.map(|&bytes| $convert(<$packed>::from_le_bytes(bytes))).collect()
                };
                Array2::from_shape_vec(shape, values).expect("the size was checked").into()
            }};
        }
        match (self.kind, self.size) {
            (b'f', 2) => rows!(half::f16, f32::from),
            (b'f', 4) => rows!(f32, f32::from),
            (b'f', _) => rows!(f64, f64::from),
            (b'i', 1) => rows!(i8, f32::from),
            (b'i', 2) => rows!(i16, f32::from),
            (b'i', 4) => rows!(i32, f64::from),
            (b'i', _) => rows!(i64, |value| value as f64),
            (_, 1) => rows!(u8, f32::from),
            (_, 2) => rows!(u16, f32::from),
            (_, 4) => rows!(u32, f64::from),
            _ => rows!(u64, |value| value as f64),
        }
    }
}
