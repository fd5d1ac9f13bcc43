//! Opening a request's body: decompression, forms and the options that travel with the data.

use std::convert::Infallible;
use std::io::Read;

use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use svm::Reservation;

use super::format::Labelling;
use super::options::{Spec, one_of};
use super::{Bounds, Format, Options, decode_text, json};
use crate::error::{Error, Kind, Result, quoted};

/// A body is decompressed in steps that grow from the first of these to the second.
const INFLATED_AT_ONCE: (usize, usize) = (4 << 10, 1 << 20);

/// A request as it arrived, which is also how a queued job stores it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Payload {
    pub query: String,
    pub content_type: String,
    pub content_encoding: String,
    #[serde(skip)]
    pub bytes: Bytes,
}

/// Data in a known format, with every option that came with it.
pub struct Document {
    pub format: Format,
    pub options: Options,
    /// For JSON, the rows alone: `x`, or a body that is a table itself.
    pub bytes: Bytes,
    /// A JSON body's `y`.
    pub labels: Option<Bytes>,
    /// The whole body or the form's file, decompressed.
    pub sent: Bytes,
    pub labelling: Labelling,
}

/// Bytes that return their share of the memory budget when the last reference to them goes.
struct Accounted {
    bytes: Vec<u8>,
    _held: Reservation,
}

impl AsRef<[u8]> for Accounted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Payload {
    pub fn accounted(bytes: Vec<u8>, held: Reservation) -> Bytes {
        Bytes::from_owner(Accounted { bytes, _held: held })
    }

    pub fn too_large(limit: usize) -> Error {
        Error::past_limit(
            Kind::TooLarge,
            "too_large",
            "the body is too large",
            "max_body",
            ByteSize(limit as u64),
        )
    }

    /// Whether it may hold far more than its size shows.
    pub fn may_unpack(&self) -> bool {
        !self.content_encoding.is_empty()
            || self.content_type.contains("form-data")
            || [&b"PAR"[..], b"PK"].iter().any(|start| self.bytes.starts_with(start))
    }

    /// The body without its `Content-Encoding`.
    pub fn decompressed(&self, bounds: Bounds<'_>) -> Result<Bytes> {
        decompress(self.bytes.clone(), &self.content_encoding.trim().to_ascii_lowercase(), bounds)
    }

    /// The body or the form's file, what says its format, and the options of the query and form.
    pub fn unpack(&self, bounds: Bounds<'_>) -> Result<(Bytes, Labelling, Options)> {
        let (mut options, bytes) = (Options::from_query(&self.query)?, self.decompressed(bounds)?);
        let labelling = Labelling::new(&self.content_type, None);
        if labelling.media_type != "multipart/form-data" {
            return Ok((bytes, labelling, options));
        }
        // The parser copies the form once.
        let held = bounds.memory.reserve(bytes.len())?;
        let form = read_form(bytes, &self.content_type, &mut options).now_or_never();
        let (file, labelling) = form.expect("the whole form is in memory")?;
        Ok((
            decompress(Self::accounted(file.into(), held), labelling.compression(), bounds)?,
            labelling,
            options,
        ))
    }

    /// Refuses any option that is not among `known`.
    pub fn open(&self, known: &[&[Spec]], bounds: Bounds<'_>) -> Result<Document> {
        let (sent, labelling, mut options) = self.unpack(bounds)?;
        let mut bytes = sent.clone();
        if bytes.trim_ascii().is_empty() {
            return Err(Error::unreadable(
                "empty_body",
                "the body is empty; send rows, as in {\"x\": [[1, 2]]}",
            ));
        }
        let format = match options.one("format", one_of(Format::NAMES), Format::named)? {
            Some(asked) => asked,
            None => labelling.format(&bytes)?,
        };
        let mut labels = None;
        if format == Format::Json {
            bytes = match decode_text(&bytes, labelling.encoding(&options)?, bounds)? {
                (std::borrow::Cow::Borrowed(text), _) => bytes.slice_ref(text.as_bytes()),
                (std::borrow::Cow::Owned(text), held) => Self::accounted(text.into_bytes(), held),
            };
            (bytes, labels) = json::split(&bytes, &mut options, known, bounds)?;
        }
        options.allow_only(known)?;
        Ok(Document { format, options, bytes, labels, sent, labelling })
    }

    /// Makes room for `extra` more bytes in a body of unknown length, within the budget.
    pub fn make_room(bytes: &mut Vec<u8>, extra: usize, held: &mut Reservation) -> Result<()> {
        if bytes.len() + extra > bytes.capacity() {
            let capacity = (2 * bytes.capacity()).max(bytes.len() + extra);
            // The old buffer lives until it has been copied.
            held.resize(bytes.capacity() + capacity)?;
            bytes.reserve_exact(capacity - bytes.len());
            held.shrink_to(capacity);
        }
        Ok(())
    }
}

async fn read_form(
    bytes: Bytes,
    content_type: &str,
    options: &mut Options,
) -> Result<(Bytes, Labelling)> {
    let unreadable = |error: multer::Error| {
        Error::unreadable("invalid_form", format!("the form cannot be read: {error}"))
    };
    let boundary = multer::parse_boundary(content_type).map_err(unreadable)?;
    let mut form =
        multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
    let mut file = None;
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        let (name, file_name) =
            (field.name().unwrap_or_default().to_owned(), field.file_name().map(str::to_owned));
        match name.as_str() {
            "data" if file.is_none() => {
                let content_type =
                    field.content_type().map(ToString::to_string).unwrap_or_default();
                let labelling = Labelling::new(&content_type, Some(file_name.unwrap_or_default()));
                file = Some((field.bytes().await.map_err(unreadable)?, labelling));
            }
            _ if name == "data" || file_name.is_some() => {
                let message = format!(
                    "a form takes one file, in the field `data`; it has one in {}",
                    quoted(&name)
                );
                return Err(Error::unusable("invalid_form", message).field(&name));
            }
            _ => options.insert(&name, field.text().await.map_err(unreadable)?.into())?,
        }
    }
    file.ok_or_else(|| {
        Error::unusable("invalid_form", "the form has no file; send it as `-F data=@file`")
            .field("data")
    })
}

fn decompress(bytes: Bytes, encoding: &str, bounds: Bounds<'_>) -> Result<Bytes> {
    let broken = |error: std::io::Error| {
        Error::unreadable(
            "invalid_compression",
            format!("the body is not valid {encoding}: {error}"),
        )
    };
    let mut decoder: Box<dyn Read> = match encoding {
        "" | "identity" => return Ok(bytes),
        "gzip" | "x-gzip" => Box::new(flate2::bufread::MultiGzDecoder::new(&bytes[..])),
        "deflate" => Box::new(flate2::bufread::ZlibDecoder::new(&bytes[..])),
        "zstd" => Box::new(zstd::Decoder::with_buffer(&bytes[..]).map_err(broken)?),
        _ => {
            let message = format!(
                "the Content-Encoding {} is not supported; use gzip, zstd or deflate",
                quoted(encoding)
            );
            return Err(Error::new(Kind::UnsupportedMedia, "unsupported_encoding", message));
        }
    };
    let (mut plain, mut held) = (Vec::new(), bounds.memory.nothing());
    loop {
        let step = plain.len().clamp(INFLATED_AT_ONCE.0, INFLATED_AT_ONCE.1);
        Payload::make_room(&mut plain, step, &mut held)
            .map_err(|error| error.within("decompressing the body"))?;
        let added = decoder.by_ref().take(step as u64).read_to_end(&mut plain).map_err(broken)?;
        bounds.check_unpacked(plain.len())?;
        if added < step {
            held.shrink_to(plain.len());
            return Ok(Payload::accounted(plain, held));
        }
    }
}
