//! The number that one cell's text stands for, or the two that it could.

use serde::{Deserialize, Serialize};

use super::Cell;
use super::cells::trim;
use super::options::finite;

/// Whole numbers with more digits than this do not all survive as `f64`.
const EXACT_DIGITS: usize = 15;
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Numeral {
    /// `shows` is the decimal mark that its text has or implies.
    One { value: f64, shows: Option<Decimal> },
    /// Like `1,250`: `fraction` if `mark` is the decimal mark, and `grouped` if it is not.
    Two { mark: Decimal, fraction: f64, grouped: f64 },
}

impl Decimal {
    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

impl Numeral {
    /// `None` unless the cell is a finite number.
    #[inline]
    pub fn of(cell: Cell<'_>) -> Option<Self> {
        let value = match cell {
            Cell::Text(text) => return Self::read(trim(text)),
            Cell::Numeral(text) => fast_float2::parse(text).ok()?,
            Cell::Number(value) => value,
            _ => return None,
        };
        f64::is_finite(value).then_some(Self::One { value, shows: None })
    }

    /// The value as English would read it.
    pub fn usual_value(self) -> f64 {
        self.under(Decimal::Point)
    }

    pub fn under(self, decimal: Decimal) -> f64 {
        match self {
            Self::One { value, .. } => value,
            Self::Two { mark, fraction, grouped } => {
                if mark == decimal {
                    fraction
                } else {
                    grouped
                }
            }
        }
    }

    #[inline]
    fn read(text: &str) -> Option<Self> {
        // Nearly every cell is a plain number, which needs none of the other readings.
        let Ok(value) = fast_float2::parse::<f64, _>(text) else { return Self::formatted(text) };
        let size = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
        Some(match size {
            _ if !value.is_finite() => return None,
            [b'1'..=b'9', whole @ .., b'.', _, b'0'..=b'9', _]
                if whole.len() <= 2 && size[size.len() - 3].is_ascii_digit() =>
            {
                let grouped = (1000.0 * value).round();
                Self::Two { mark: Decimal::Point, fraction: value, grouped }
            }
            _ => Self::One { value, shows: size.contains(&b'.').then_some(Decimal::Point) },
        })
    }

    #[inline(never)]
    fn formatted(text: &str) -> Option<Self> {
        Some(match (parse(text, Decimal::Point), parse(text, Decimal::Comma)) {
            (None, None) => return None,
            (Some(value), None) => Self::One { value, shows: Some(Decimal::Point) },
            (None, Some(value)) => Self::One { value, shows: Some(Decimal::Comma) },
            (Some(value), Some(same)) if value == same => Self::One { value, shows: None },
            (Some(fraction), Some(grouped)) if text.contains('.') => {
                Self::Two { mark: Decimal::Point, fraction, grouped }
            }
            (Some(grouped), Some(fraction)) => {
                Self::Two { mark: Decimal::Comma, fraction, grouped }
            }
        })
    }
}

/// Whether the text is digits that a number would not keep, like `007`.
#[inline]
pub fn is_padded(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit))
}

/// Whether the text is a whole number with too many digits for `f64`.
#[inline]
pub fn is_too_long(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.len() > EXACT_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number as spreadsheets show it: with grouped digits, a currency, a percent sign, or brackets
/// or a typographic sign for minus.
fn parse(text: &str, decimal: Decimal) -> Option<f64> {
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

#[cfg(test)]
mod tests {
    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn numbers_are_read_as_spreadsheets_write_them() {
        for (text, under_point, under_comma) in [
            ("2,6", 2.6, 2.6),
            ("1,234", 1234.0, 1.234),
            ("-1.234", -1.234, -1234.0),
            ("0.234", 0.234, 0.234),
            ("1.2e10", 1.2e10, 1.2e10),
            ("1.e10", 1e10, 1e10),
            ("1234.567", 1234.567, 1234.567),
            ("1.234,5 €", 1234.5, 1234.5),
            ("-$1,234.50", -1234.5, -1234.5),
            ("(12.5)", -12.5, -12.5),
            ("−3", -3.0, -3.0),
            ("1 200", 1200.0, 1200.0),
            ("12.3%", 0.123, 0.123),
            ("1,5E-03", 0.0015, 0.0015),
        ] {
            let numeral = Numeral::of(Cell::Text(text)).unwrap();
            assert_eq!(
                [numeral.under(Point), numeral.under(Comma)],
                [under_point, under_comma],
                "{text}"
            );
        }
        for text in ["inf", "1,2,3", "10-15", "", "NaN"] {
            assert_eq!(Numeral::of(Cell::Text(text)), None, "{text}");
        }
    }
}
