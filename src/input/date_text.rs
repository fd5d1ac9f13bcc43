//! The moments that one cell's text could stand for, in seconds from 1970 on the clock as written.

use jiff::civil::{Date, DateTime, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const DAY: i64 = 86_400;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const LONGEST_TEXT: usize = 80;
/// Two-digit years from this one on are in the 1900s, as in POSIX.
const FIRST_OLD_YEAR: i64 = 69;

/// In English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters of one suffice.
const MONTHS: [&str; 12] = [
    "january januar janvier enero gennaio janeiro januari jänner",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: &str = "t z at of de st nd rd th er uhr utc gmt 年 月 日 년 월 일";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

impl DateOrder {
    pub const NAMES: &[&str] = &["dmy", "mdy"];
}

/// At least one is there. Most spellings give the same moment in both orders.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DateReadings {
    pub dmy: Option<i64>,
    pub mdy: Option<i64>,
    /// As a time of day alone.
    pub clock: Option<i64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    /// `after` is the first sign since the token before, or else a space.
    Digits {
        value: i64,
        len: usize,
        after: char,
    },
    Word(&'a str),
}

#[derive(Clone, Copy)]
struct Part {
    value: i64,
    len: usize,
    after: char,
}

impl DateReadings {
    pub fn of(text: &str) -> Option<Self> {
        let (mut parts, month, mut time) = sort_out(&tokens(text)?)?;
        expand_compact(&mut parts);
        let clock = |parts: &[Part]| {
            seconds_of_day(parts[0].value, parts[1].value, parts.get(2).map_or(0, |at| at.value))
        };
        let date_len = if month.is_some() { 2 } else { 3 };
        if time.is_none() && (date_len + 2..=date_len + 3).contains(&parts.len()) {
            time = Some(clock(&parts.split_off(date_len))?);
        }
        let mut readings = Self::default();
        match (month, &parts[..]) {
            (None, []) => readings.clock = time,
            (None, [_, minutes, seconds]) if time.is_none() => {
                let is_dotted = [minutes, seconds].iter().all(|at| (at.len, at.after) == (2, '.'));
                readings.clock = is_dotted.then(|| clock(&parts)).flatten();
            }
            _ => {}
        }
        [readings.dmy, readings.mdy] =
            days(month, &parts).map(|day| Some(day? * DAY + time.unwrap_or(0)));
        (readings != Self::default()).then_some(readings)
    }

    pub fn in_order(self, order: DateOrder) -> Option<i64> {
        if order == DateOrder::Dmy { self.dmy } else { self.mdy }
    }

    /// The only order under which it is a date, if there is just one.
    pub fn shows(self) -> Option<DateOrder> {
        match (self.dmy, self.mdy) {
            (Some(_), None) => Some(DateOrder::Dmy),
            (None, Some(_)) => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    pub fn has_date(self) -> bool {
        self.dmy.or(self.mdy).is_some()
    }
}

fn tokens(text: &str) -> Option<Vec<Token<'_>>> {
    // A zone's name may follow in brackets.
    let mut rest = text.split(['[', '(']).next().filter(|_| text.len() <= LONGEST_TEXT)?;
    let (mut tokens, mut after) = (Vec::with_capacity(10), ' ');
    while let Some(first) = rest.chars().next() {
        let run =
            |belongs: fn(char) -> bool| rest.find(|sign| !belongs(sign)).unwrap_or(rest.len());
        let len = if first.is_ascii_digit() {
            let len = run(|sign| sign.is_ascii_digit());
            tokens.push(Token::Digits { value: rest[..len].parse().ok()?, len, after });
            after = ' ';
            len
        } else if first.is_alphabetic() {
            let len = run(char::is_alphabetic);
            tokens.push(Token::Word(&rest[..len]));
            // 年 and its like separate as a dash does.
            after = if first.is_ascii() { ' ' } else { '-' };
            len
        } else if first.is_whitespace() || "-/.,:+'".contains(first) {
            after = if after == ' ' && !first.is_whitespace() { first } else { after };
            first.len_utf8()
        } else {
            return None;
        };
        rest = &rest[len..];
    }
    Some(tokens)
}

/// The numbers of the date, the month if it is named, and the time of day.
fn sort_out(mut tokens: &[Token<'_>]) -> Option<(Vec<Part>, Option<i64>, Option<i64>)> {
    let (mut parts, mut month, mut time) = (Vec::with_capacity(6), None, None);
    while let [first, rest @ ..] = tokens {
        tokens = rest;
        match *first {
            Token::Digits { after: '+' | '-', len: 2 | 4, .. }
                if time.is_some() && parts.len() > 1 =>
            {
                take_digits(&mut tokens, ":");
            }
            Token::Digits { value, len: 1 | 2, .. } if time.is_none() && starts_a_time(tokens) => {
                time = Some(take_time(value, &mut tokens)?)
            }
            Token::Digits { value, len, after } => parts.push(Part { value, len, after }),
            Token::Word(word) if FILLERS.split(' ').any(|own| own.eq_ignore_ascii_case(word)) => {}
            Token::Word(word) => {
                let lower = word.to_lowercase();
                let is_among = |names: &str| {
                    lower.chars().count() >= 3
                        && names.split(' ').any(|name| name.starts_with(&lower))
                };
                let is_zone =
                    time.is_some() && word.len() <= 5 && !word.contains(char::is_lowercase);
                match MONTHS.iter().position(|names| is_among(names)) {
                    Some(at) if month.is_none() => month = Some(at as i64 + 1),
                    _ if is_among(WEEKDAYS) || is_zone => {}
                    _ => return None,
                }
            }
        }
    }
    Some((parts, month, time))
}

fn starts_a_time(after_hour: &[Token<'_>]) -> bool {
    matches!(after_hour, [Token::Digits { after: ':', len: 2, .. }, ..])
        || half_of_day(after_hour).is_some()
}

/// The hours that `am` or `pm` adds, and how many tokens it has.
fn half_of_day(tokens: &[Token<'_>]) -> Option<(i64, usize)> {
    let is = |at: usize, text: &str| matches!(tokens.get(at), Some(Token::Word(word)) if word.eq_ignore_ascii_case(text));
    [("am", "a", 0), ("pm", "p", 12)].into_iter().find_map(|(whole, letter, hours)| {
        (is(0, whole).then_some((hours, 1))).or((is(0, letter) && is(1, "m")).then_some((hours, 2)))
    })
}

fn take_time(mut hour: i64, tokens: &mut &[Token<'_>]) -> Option<i64> {
    let (minute, second) = (take_digits(tokens, ":"), take_digits(tokens, ":"));
    if second.is_some() {
        take_digits(tokens, ".,");
    }
    if let Some((added, len)) = half_of_day(tokens) {
        hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + added;
        *tokens = &tokens[len..];
    }
    seconds_of_day(hour, minute.unwrap_or(0), second.unwrap_or(0))
}

fn take_digits(tokens: &mut &[Token<'_>], separators: &str) -> Option<i64> {
    let &[Token::Digits { value, after, .. }, ref rest @ ..] = *tokens else { return None };
    separators.contains(after).then(|| *tokens = rest)?;
    Some(value)
}

/// Cuts `20240301`, `20240301T0930` and `20240301093000` into their parts.
fn expand_compact(parts: &mut Vec<Part>) {
    let lens: Vec<usize> = parts.iter().map(|part| part.len).collect();
    if matches!(lens[..], [8] | [8, 4 | 6] | [12 | 14]) {
        let digits: String = parts.iter().map(|at| format!("{:01$}", at.value, at.len)).collect();
        let part = |start: usize, len: usize| {
            Some(Part { value: digits.get(start..start + len)?.parse().ok()?, len, after: '-' })
        };
        *parts = part(0, 4).into_iter().chain((2..7).filter_map(|at| part(2 * at, 2))).collect();
    }
}

/// The day from 1970, with the day before the month and with the month before the day.
fn days(month: Option<i64>, parts: &[Part]) -> [Option<i64>; 2] {
    let day = |year: &Part, month: i64, day: i64| match year.len {
        2 => day_number(
            year.value + if year.value < FIRST_OLD_YEAR { 2000 } else { 1900 },
            month,
            day,
        ),
        4 => day_number(year.value, month, day),
        _ => None,
    };
    let is_separated = |parts: &[Part]| {
        parts[1..].iter().all(|part| part.after == parts[1].after && "-/.".contains(part.after))
    };
    let either = match (month, parts) {
        (Some(month), [year @ Part { len: 4, .. }]) => day(year, month, 1),
        (Some(month), [year @ Part { len: 4, .. }, of_month] | [of_month, year]) => {
            day(year, month, of_month.value)
        }
        (None, [_, _, ..]) if !is_separated(parts) => None,
        (None, [year @ Part { len: 4, .. }, month @ Part { len: 2, .. }])
        | (None, [month @ Part { len: 2, .. }, year @ Part { len: 4, .. }])
            if parts[1].after != '.' =>
        {
            day(year, month.value, 1)
        }
        (None, [year, month, of_month]) if year.len == 4 => day(year, month.value, of_month.value),
        // 1.2.10 is a version.
        (None, [first, second, year])
            if year.len == 2 && year.after == '.' && first.len + second.len < 4 =>
        {
            None
        }
        (None, [first, second, year]) if first.len <= 2 && second.len <= 2 => {
            return [day(year, second.value, first.value), day(year, first.value, second.value)];
        }
        _ => None,
    };
    [either; 2]
}

pub fn day_number(year: i64, month: i64, day: i64) -> Option<i64> {
    let date =
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.to_datetime(Time::midnight()).duration_since(EPOCH).as_secs() / DAY)
}

fn seconds_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    let is_valid = hour < 24 && minute < 60 && second <= 60 || (hour, minute, second) == (24, 0, 0);
    is_valid.then(|| 3600 * hour + 60 * minute + second)
}

/// As ISO 8601 has it, without the time at midnight.
pub fn iso_text(seconds: i64) -> String {
    match EPOCH.checked_add(jiff::SignedDuration::from_secs(seconds)) {
        Ok(moment) if seconds % DAY == 0 => moment.date().to_string(),
        Ok(moment) => moment.to_string(),
        Err(_) => format!("{seconds} seconds from 1970"),
    }
}

pub fn clock_text(seconds: i64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        let readings = DateReadings::of(text)?;
        readings.dmy.or(readings.mdy).map(iso_text).or(readings.clock.map(clock_text))
    }

    #[test]
    fn dates_are_read_as_people_write_them() {
        for (expected, spellings) in [
            (
                "2024-03-21",
                &[
                    "2024-03-21",
                    "2024/3/21",
                    "21.03.2024",
                    "21.03.24",
                    "3/21/24",
                    "21-Mar-24",
                    "March 21st, 2024",
                    "Thu, 21 Mar 2024",
                    "21 de marzo de 2024",
                    "21. März 2024",
                    "20240321",
                    "20240321T000000",
                    "2024年3月21日",
                    "2024. 3. 21.",
                    "2024-Mar-21",
                ][..],
            ),
            (
                "2024-03-21T21:30:00",
                &[
                    "2024-03-21 21:30",
                    "2024-03-21T21:30:00.123456Z",
                    "2024-03-21T21:30:00+05:30",
                    "2024-03-21 21:30:00 -0800",
                    "3/21/2024 9:30 PM",
                    "21/03/2024 21.30.00",
                    "Thu Mar 21 21:30:00 CET 2024",
                    "March 21, 2024 at 9:30 p.m.",
                    "20240321213000",
                    "2024-03-21T21:30:00+01:00[Europe/Paris]",
                    "21:30 21/03/2024",
                ],
            ),
            ("2024-03-01", &["2024-03", "Mar 2024", "03/2024"]),
            ("18:00:00", &["18:00", "6 PM", "18.00.00"]),
            ("1969-12-31T00:05:00", &["12/31/69 12:05 am"]),
        ] {
            for text in spellings {
                assert_eq!(read(text).as_deref(), Some(expected), "{text}");
            }
        }
    }

    #[test]
    fn codes_ranges_and_impossible_dates_are_not() {
        for text in [
            "oct",
            "10-15",
            "7th-8th",
            "A/5 21171",
            "1.2.3",
            "1.2.10",
            "555-123-4567",
            "2024-02-30",
            "13/13/2024",
            "25:00",
            "2024.03",
            "",
            "192.168.1.10",
            "May 5",
            "2024",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
