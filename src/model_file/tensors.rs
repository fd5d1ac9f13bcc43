//! Named arrays in a safetensors file.

use std::borrow::Cow;
use std::collections::HashMap;

use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use svm::{Rows, SparseRows};

const _: () = assert!(cfg!(target_endian = "little"), "safetensors files are little-endian");

pub trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($element:ty = $dtype:ident),*) => {
        $(impl Element for $element {
            const DTYPE: Dtype = Dtype::$dtype;
        })*
    };
}
elements!(u8 = U8, u32 = U32, u64 = U64, f32 = F32, f64 = F64);

#[derive(Default)]
pub struct Writer<'a> {
    tensors: Vec<(String, Dtype, Cow<'a, [u8]>)>,
}

impl<'a> Writer<'a> {
    pub fn borrow<T: Element>(&mut self, name: &str, values: &'a [T]) {
        self.tensors.push((name.into(), T::DTYPE, bytemuck::cast_slice(values).into()));
    }

    pub fn collect<T: Element>(&mut self, name: &str, values: impl Iterator<Item = T>) {
        let values: Vec<T> = values.collect();
        self.tensors.push((name.into(), T::DTYPE, bytemuck::cast_slice(&values).to_vec().into()));
    }

    /// As `f32` if that loses nothing.
    fn reals(&mut self, name: &str, values: &'a [f64]) {
        if values.iter().all(|&value| f64::from(value as f32) == value) {
            self.collect(name, values.iter().map(|&value| value as f32));
        } else {
            self.borrow(name, values);
        }
    }

    pub fn rows(&mut self, name: &str, rows: &'a Rows) {
        self.collect(
            &format!("{name}.shape"),
            [rows.len() as u64, rows.width() as u64].into_iter(),
        );
        let values = format!("{name}.values");
        match rows {
            Rows::F32(dense) => self.borrow(&values, dense.as_slice().expect("row-major order")),
            Rows::F64(dense) => self.reals(&values, dense.as_slice().expect("row-major order")),
            Rows::Sparse(sparse) => {
                self.collect(
                    &format!("{name}.starts"),
                    sparse.starts().iter().map(|&start| start as u64),
                );
                self.borrow(&format!("{name}.indices"), sparse.indices());
                self.reals(&values, sparse.values());
            }
        }
    }

    pub fn finish(
        self,
        key: &str,
        metadata: String,
    ) -> Result<Vec<u8>, safetensors::SafeTensorError> {
        let views = self.tensors.iter().map(|(name, dtype, bytes)| {
            Ok((name, TensorView::new(*dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes)?))
        });
        safetensors::serialize(
            views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>()?,
            Some(HashMap::from([(key.into(), metadata)])),
        )
    }
}

/// Its errors name the tensor to blame.
pub struct Reader<'a>(pub SafeTensors<'a>);

impl Reader<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    pub fn get<T: Element>(&self, name: &str) -> Result<Vec<T>, String> {
        match self.0.tensor(name) {
            Ok(tensor) if tensor.dtype() == T::DTYPE => {
                Ok(bytemuck::pod_collect_to_vec(tensor.data()))
            }
            _ => Err(format!("the tensor `{name}` is missing or not {}", T::DTYPE)),
        }
    }

    pub fn sizes(&self, name: &str) -> Result<Vec<usize>, String> {
        Ok(self
            .get::<u64>(name)?
            .into_iter()
            .map(|size| usize::try_from(size).unwrap_or(usize::MAX))
            .collect())
    }

    pub fn rows(&self, name: &str) -> Result<Rows, String> {
        let misshapen = || format!("the tensors of `{name}` do not fit its shape");
        let &[len, width] = &self.sizes(&format!("{name}.shape"))?[..] else {
            return Err(misshapen());
        };
        let (values, starts) = (format!("{name}.values"), format!("{name}.starts"));
        let narrow = self.get::<f32>(&values).ok();
        let rows = match narrow {
            // Rows without features take no bytes, so only the size of the file bounds their number.
            _ if width > u32::MAX as usize
                || len > self.0.tensors().iter().map(|(_, tensor)| tensor.data().len()).sum() =>
            {
                None
            }
            _ if self.has(&starts) => {
                let values = narrow.map_or_else(
                    || self.get(&values),
                    |narrow| Ok(narrow.into_iter().map(f64::from).collect()),
                )?;
                SparseRows::from_parts(
                    width,
                    self.sizes(&starts)?,
                    self.get(&format!("{name}.indices"))?,
                    values,
                )
                .map(Rows::Sparse)
            }
            Some(narrow) => {
                ndarray::Array2::from_shape_vec((len, width), narrow).ok().map(Rows::from)
            }
            None => ndarray::Array2::from_shape_vec((len, width), self.get::<f64>(&values)?)
                .ok()
                .map(Rows::from),
        };
        rows.filter(|rows| rows.len() == len).ok_or_else(misshapen)
    }
}
