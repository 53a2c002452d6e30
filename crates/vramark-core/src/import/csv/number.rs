//! Numbers and sizes, as nvidia-smi and spreadsheets write them.

use crate::Bytes;

/// Besides spaces. A no-break space that was saved in a legacy encoding arrives as a replacement character.
const THOUSANDS_MARKS: [char; 6] = ['.', ',', '\'', '’', '_', char::REPLACEMENT_CHARACTER];

pub struct Number<'a> {
    /// With an ambiguous mark taken for a decimal one.
    pub value: f64,
    pub mark: Mark,
    pub unit: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    None,
    Decimal(char),
    /// It could be for thousands, as in `6.130`.
    Ambiguous(char),
}

impl<'a> Number<'a> {
    /// A number that is not negative, and what follows it.
    pub fn parse(cell: &'a str) -> Option<Self> {
        if !cell.starts_with(|c: char| c.is_ascii_digit() || "+.,".contains(c)) {
            return None;
        }
        let (digits, unit) = cell.split_at(cell.rfind(|c: char| c.is_ascii_digit())? + 1);
        let (whole, mark, fraction) = split_at_decimal_mark(digits);
        let value: f64 = match digits.parse() {
            Ok(value) => value,
            Err(_) => format!("{}.{fraction}", ungrouped(whole)?).parse().ok()?,
        };
        value.is_finite().then_some(Self { value, mark, unit: unit.trim() })
    }

    /// With an ambiguous mark taken for one of thousands.
    pub fn value_if_whole(&self) -> f64 {
        match self.mark {
            Mark::Ambiguous(_) => (self.value * 1e3).round(),
            _ => self.value,
        }
    }
}

/// A mark that comes twice is one of thousands.
fn split_at_decimal_mark(digits: &str) -> (&str, Mark, &str) {
    let last = digits.chars().rfind(|c| matches!(c, '.' | ','));
    let Some(mark) = last.filter(|&mark| digits.matches(mark).count() == 1) else { return (digits, Mark::None, "") };
    let (whole, fraction) = digits.split_once(mark).unwrap_or_default();
    let is_ambiguous = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    (whole, if is_ambiguous { Mark::Ambiguous(mark) } else { Mark::Decimal(mark) }, fraction)
}

/// The digits without their thousands marks. India groups by two above the thousands.
fn ungrouped(whole: &str) -> Option<String> {
    let groups: Vec<&str> = whole.split(|c: char| c.is_whitespace() || THOUSANDS_MARKS.contains(&c)).collect();
    let is_sound = match &groups[..] {
        [_, middle @ .., last] => last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3)),
        _ => true,
    };
    is_sound.then(|| groups.concat())
}

/// One of a unit of memory. Every spelling is binary, as on the command line.
pub fn size_of_unit(unit: &str) -> Option<Bytes> {
    match unit.to_ascii_lowercase().as_str() {
        "b" | "byte" | "bytes" => Some(Bytes(1)),
        "k" | "kb" | "kib" => Some(Bytes(1024)),
        "m" | "mb" | "mi" | "mib" | "mo" | "mio" => Some(Bytes::mib(1)),
        "g" | "gb" | "gi" | "gib" | "go" | "gio" => Some(Bytes::mib(1024)),
        _ => None,
    }
}
