//! What the text in a cell means: a missing value, a number, a category or a date.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::options::finite;
use super::{Cell, Options};
use crate::error::Result;

const USUAL_MARKERS: &[&str] = &["na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"];
/// In `missing`, this turns the usual markers off.
const ONLY_BLANK: &str = "blank";
/// Whole numbers with more digits than this do not all survive as `f64`.
const EXACT_DIGITS: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
    /// A comma, though a number that has only a point is read by that.
    Either,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spelling {
    /// `None` until a cell or the caller settles it.
    pub decimal: Option<Decimal>,
    /// Markers for a missing value, beside the usual ones.
    pub missing: Vec<String>,
}

impl Spelling {
    pub(super) fn apply(&mut self, options: &Options) -> Result<()> {
        let decimal = options.one("decimal", "point or comma", |text| match text {
            "." | "point" | "dot" => Some(Decimal::Point),
            "," | "comma" => Some(Decimal::Comma),
            _ => None,
        })?;
        self.decimal = decimal.or(self.decimal);
        for marker in options.items("missing")?.into_iter().flatten().take(100) {
            if !self.missing.contains(&marker) {
                self.missing.push(marker);
            }
        }
        Ok(())
    }

    pub fn is_missing(&self, text: &str) -> bool {
        let is = |marker: &str| marker.eq_ignore_ascii_case(text);
        text.is_empty()
            || self.missing.iter().any(|marker| is(marker))
            || USUAL_MARKERS.iter().any(|marker| is(marker))
                && !self.missing.iter().any(|marker| marker == ONLY_BLANK)
    }

    pub fn numeric_markers(&self) -> impl Iterator<Item = f64> {
        self.missing.iter().filter_map(|marker| finite(marker))
    }

    pub(super) fn unless_marker(&self, number: f64) -> f64 {
        if self.numeric_markers().any(|marker| marker == number) { f64::NAN } else { number }
    }

    /// NaN for a missing value, and `None` for what is not a number.
    pub fn number_of(&self, cell: &Cell) -> Option<f64> {
        let number = match cell {
            Cell::Blank => f64::NAN,
            Cell::Nested => return None,
            Cell::Bool(value) => f64::from(*value),
            Cell::Number(value) => Some(*value).filter(|value| value.is_finite())?,
            Cell::Text(text) if self.is_missing(text.trim()) => f64::NAN,
            Cell::Text(text) => self.number(text.trim())?,
        };
        Some(self.unless_marker(number))
    }

    /// The category that a cell stands for, the same in every format; `None` if it is missing.
    /// `7`, `7.0` and `"7"` are one category, and `007` is another.
    pub fn category_of(&self, cell: &Cell) -> Option<String> {
        let number = match cell {
            Cell::Blank | Cell::Nested => return None,
            Cell::Bool(value) => return Some(value.to_string()),
            Cell::Number(value) => *value,
            Cell::Text(text) => match (text.trim(), self.lossless_number(text.trim())) {
                (_, Some(number)) => number,
                (text, None)
                    if ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(text)) =>
                {
                    return Some(text.to_ascii_lowercase());
                }
                (text, None) => return Some(normalised(text)),
            },
        };
        Some(self.unless_marker(number) + 0.0)
            .filter(|number| !number.is_nan())
            .map(|number| number.to_string())
    }

    /// A number, or NaN for a missing value, unless the text would say more as a code.
    #[inline]
    pub fn lossless_number(&self, text: &str) -> Option<f64> {
        let is_code = match text.as_bytes() {
            [b'0', b'0'..=b'9', ..] => true,
            digits => digits.len() > EXACT_DIGITS && digits.iter().all(u8::is_ascii_digit),
        };
        // Nearly every cell is a plain number, which needs none of the other readings.
        if !is_code
            && self.decimal != Some(Decimal::Comma)
            && let Ok(number) = fast_float2::parse::<f64, _>(text)
            && number.is_finite()
        {
            return Some(number);
        }
        if is_code {
            None
        } else {
            self.number(text).or_else(|| self.is_missing(text).then_some(f64::NAN))
        }
    }

    #[inline(never)]
    fn number(&self, text: &str) -> Option<f64> {
        let plain = || fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite());
        match self.decimal {
            Some(Decimal::Comma) if text.contains('.') => parse(text, Decimal::Comma),
            Some(Decimal::Either) => plain()
                .or_else(|| parse(text, Decimal::Comma))
                .or_else(|| parse(text, Decimal::Point)),
            Some(decimal) => plain().or_else(|| parse(text, decimal)),
            None => plain().or_else(|| {
                match (parse(text, Decimal::Point), parse(text, Decimal::Comma)) {
                    (Some(one), Some(other)) if one != other => None,
                    (one, other) => one.or(other),
                }
            }),
        }
    }

    /// Whether the text is a number that this spelling cannot read, though another could.
    pub fn depends_on_decimal(&self, text: &str) -> bool {
        self.number(text).is_none()
            && [Decimal::Point, Decimal::Comma]
                .iter()
                .any(|&decimal| parse(text, decimal).is_some())
    }
}

impl Decimal {
    /// The same mark, for a source in which `1.234` is never a thousand and more.
    pub(super) fn with_points(self) -> Self {
        if self == Self::Comma { Self::Either } else { self }
    }

    /// The only mark under which the text is a number, if there is just one.
    pub(super) fn shown_by(text: &str) -> Option<Self> {
        if !text.contains(['.', ',']) {
            return None;
        }
        match (parse(text, Self::Point), parse(text, Self::Comma)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }
}

/// One spelling for text that looks the same, such as é in one or two characters.
pub fn normalised(text: &str) -> String {
    if text.is_ascii() { text.into() } else { text.nfkc().collect() }
}

/// A number as spreadsheets show it: with grouped digits, a currency, a percent sign, or brackets
/// or a typographic sign for minus.
fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
    let bare = |text| {
        str::trim_matches(text, |sign: char| sign.is_whitespace() || CURRENCIES.contains(&sign))
    };
    let text = bare(text);
    let negated = (text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')))
        .or_else(|| text.strip_prefix(['-', '−', '–']))
        .or_else(|| text.strip_suffix('-').filter(|size| size.contains(['.', ','])));
    let text = bare(negated.or_else(|| text.strip_prefix('+')).unwrap_or(text));
    let percent = text.strip_suffix('%').map(str::trim_end);
    let text = percent.unwrap_or(text);

    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == mark) {
        return None;
    }
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let mut groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let mut digits = groups.next()?.to_owned();
    let may_be_grouped = (1..=3).contains(&digits.len()) && !digits.starts_with('0');
    for group in groups {
        if !(may_be_grouped && group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return None;
        }
        digits.push_str(group);
    }
    if !fraction.is_empty() {
        digits.extend([".", fraction]);
    }
    digits.push_str(if percent.is_some() { "e-2" } else { "" });
    let size = finite(&digits)?;
    Some(if negated.is_some() { -size } else { size })
}

/// Whether the text is a date or a time of day, in any usual order and language of separators.
pub fn looks_like_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    const OTHERS: [&str; 18] = [
        "t",
        "z",
        "am",
        "pm",
        "utc",
        "gmt",
        "st",
        "nd",
        "rd",
        "th",
        "monday",
        "tuesday",
        "wednesday",
        "thursday",
        "friday",
        "saturday",
        "sunday",
        "at",
    ];
    let text = text.to_lowercase();
    let pieces = |belongs: fn(char) -> bool| {
        text.split(move |sign: char| !belongs(sign)).filter(|piece| !piece.is_empty())
    };
    let among = |word: &str, names: &[&str]| {
        names.iter().any(|name| *name == word || word.len() >= 3 && name.starts_with(word))
    };
    let numbers: Vec<usize> = pieces(|sign| sign.is_ascii_digit()).map(str::len).collect();
    if !pieces(char::is_alphabetic).all(|word| among(word, &MONTHS) || among(word, &OTHERS)) {
        return false;
    }
    let has_month = pieces(char::is_alphabetic).any(|word| among(word, &MONTHS));
    match numbers[..] {
        [] => false,
        _ if has_month => true,
        [1 | 2, 2, ..] if text.contains(':') => true,
        [4, 2] => text.contains(['-', '/']),
        [4, 1 | 2, 1 | 2, ..] | [1 | 2, 1 | 2, 2 | 4, ..] => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_write_them() {
        use Decimal::{Comma, Point};
        for (text, decimal, expected) in [
            ("2,6", None, Some(2.6)),
            ("1,234", None, None),
            ("1,234", Some(Point), Some(1234.0)),
            ("1,234", Some(Comma), Some(1.234)),
            ("1.234", Some(Comma), Some(1234.0)),
            ("1.5", Some(Comma), None),
            ("1.234,5 €", None, Some(1234.5)),
            ("-$1,234.50", None, Some(-1234.5)),
            ("(12.5)", None, Some(-12.5)),
            ("−3", None, Some(-3.0)),
            ("1 200", None, Some(1200.0)),
            ("12.3%", None, Some(0.123)),
            ("1,5E-03", Some(Comma), Some(0.0015)),
            ("inf", None, None),
            ("1,2,3", None, None),
            ("10-15", None, None),
        ] {
            assert_eq!(Spelling { decimal, missing: Vec::new() }.number(text), expected, "{text}");
        }
    }

    #[test]
    fn dates_are_told_from_codes_and_ranges() {
        for date in [
            "2024-03-01",
            "10/03/2004",
            "18.00.00",
            "9:30 PM",
            "1 Mar 2024",
            "2024-03-01T10:00:00Z",
            "March 3rd, 2021",
        ] {
            assert!(looks_like_date(date), "{date}");
        }
        for other in ["oct", "10-15", "7th-8th", "A/5 21171", "1.2.3", "555-123-4567"] {
            assert!(!looks_like_date(other), "{other}");
        }
    }
}
