//! A column's pages, decompressed within the limits. The `parquet` crate would allocate whatever
//! size a page claims, so it is asked for the pages as they are stored.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescriptor;
use svm::Reservation;

use super::{claims, damaged};
use crate::error::Result;
use crate::input::Bounds;

/// What the crate keeps for each value of a dictionary, or of a page of lengths.
const DECODED_VALUE_BYTES: usize = 40;

/// The pages of one column in one group of rows.
pub struct Pages {
    pages: std::vec::IntoIter<Page>,
    _held: Reservation,
}

impl Pages {
    pub fn read(
        file: &Bytes,
        chunk: &ColumnChunkMetaData,
        rows: usize,
        bounds: Bounds<'_>,
    ) -> Result<Self> {
        let size = usize::try_from(chunk.uncompressed_size()).map_err(damaged)?;
        bounds.check_unpacked(size)?;
        let mut held = bounds.memory.reserve(size)?;
        let as_stored =
            chunk.clone().into_builder().set_compression_codec(CompressionCodec::UNCOMPRESSED);
        let reader = SerializedPageReader::new(
            Arc::new(file.clone()),
            &as_stored.build().map_err(damaged)?,
            rows,
            None,
        );
        let (mut pages, mut left) = (Vec::new(), size);
        for page in reader.map_err(damaged)? {
            let mut page = page.map_err(damaged)?;
            let (buffer, levels) = match &mut page {
                Page::DataPageV2 { is_compressed: false, buf, .. } => {
                    let len = buf.len();
                    (buf, len)
                }
                Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                    (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
                }
                Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
            };
            *buffer = decompress(buffer, levels, chunk.compression_codec(), left)?;
            left = left
                .checked_sub(buffer.len())
                .ok_or_else(|| damaged("it is longer than it says"))?;
            let kept = values_kept(&page, chunk.column_descr())
                .ok_or_else(|| damaged("a page claims more values than it has"))?;
            held.grow(size_of::<Page>() + kept * DECODED_VALUE_BYTES)?;
            pages.push(page);
        }
        Ok(Self { pages: pages.into_iter(), _held: held })
    }

    /// The values and nulls in all of them.
    pub fn levels(&self) -> usize {
        let data = self.pages.as_slice().iter().filter(|page| page.is_data_page());
        data.map(|page| page.num_values() as usize).sum()
    }
}

/// A page's first `levels` bytes are never compressed. It may come to `most` bytes.
fn decompress(page: &Bytes, levels: usize, codec: CompressionCodec, most: usize) -> Result<Bytes> {
    let (levels, packed) =
        page.split_at_checked(levels).ok_or_else(|| damaged("a page is cut short"))?;
    let mut plain = levels.to_vec();
    let mut stream = |decoder: &mut dyn Read| {
        decoder.take(most as u64 + 1).read_to_end(&mut plain).map(drop).map_err(damaged)
    };
    match codec {
        CompressionCodec::UNCOMPRESSED => return Ok(page.clone()),
        _ if packed.is_empty() => {}
        CompressionCodec::GZIP => stream(&mut flate2::bufread::MultiGzDecoder::new(packed))?,
        CompressionCodec::ZSTD => {
            stream(&mut zstd::Decoder::with_buffer(packed).map_err(damaged)?)?
        }
        CompressionCodec::SNAPPY => {
            plain.resize(
                levels.len() + snap::raw::decompress_len(packed).map_err(damaged)?.min(most),
                0,
            );
            snap::raw::Decoder::new()
                .decompress(packed, &mut plain[levels.len()..])
                .map_err(damaged)?;
        }
        CompressionCodec::LZ4_RAW => {
            // A block does not say its size, so the room is doubled until it fits.
            let mut room = packed.len();
            let len = loop {
                room = most.min(2 * room);
                plain.resize(levels.len() + room, 0);
                match lz4_flex::block::decompress_into(packed, &mut plain[levels.len()..]) {
                    Err(lz4_flex::block::DecompressError::OutputTooSmall { .. }) if room < most => {
                    }
                    outcome => break outcome.map_err(damaged)?,
                }
            };
            plain.truncate(levels.len() + len);
            plain.shrink_to_fit();
        }
        other => {
            return Err(damaged(format_args!(
                "{other:?} compression is not supported; use snappy, zstd, gzip or lz4"
            )));
        }
    }
    Ok(plain.into())
}

/// How many values the crate will decode at once for a page. `None` if it claims too many.
fn values_kept(page: &Page, column: &ColumnDescriptor) -> Option<usize> {
    let (mut bytes, count) = (&page.buffer()[..], page.num_values() as usize);
    let runs_of_lengths = match page.encoding() {
        _ if page.is_dictionary_page() => return (count <= 8 * bytes.len()).then_some(count),
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Some(0),
    };
    if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = *page {
        claims::advance(
            &mut bytes,
            u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len),
        )?;
    } else {
        for _ in [column.max_rep_level(), column.max_def_level()].iter().filter(|&&most| most > 0) {
            let len = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            claims::advance(&mut bytes, len.into())?;
        }
    }
    (0..runs_of_lengths).try_for_each(|_| claims::skip_deltas(&mut bytes, count as u64))?;
    Some(count)
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.pages.next().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.pages.next())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        Ok(self.pages.as_slice().first().map(|page| PageMetadata {
            num_rows: if let Page::DataPageV2 { num_rows, .. } = page {
                Some(*num_rows as usize)
            } else {
                None
            },
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.pages.next();
        Ok(())
    }
}
