//! The values that `--param` and `--dim` list, and their combinations.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Number, Value};

/// A name with its values, as the user wrote them.
#[derive(Clone, Debug, PartialEq)]
pub struct Swept {
    pub name: String,
    pub values: Vec<String>,
}

/// One `--dim` can have several, as in `height=224,448,width=224`.
#[derive(Clone)]
pub struct Dimensions(pub Vec<Swept>);

/// One value for each name.
pub type Combination = Vec<(String, String)>;

pub fn parameter(text: &str) -> Result<Swept> {
    let (name, listed) = text.split_once('=').context("write it like n=10,20,99")?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    ensure!(is_name, "a name has only letters, digits, _ and -; write it like n=10,20,99");
    ensure!(!listed.trim().is_empty(), "it has no values; write it like {name}=10,20,99");
    if let Some((low, high)) = listed.split_once("..")
        && [low, high].iter().all(|end| end.parse::<u64>().is_ok())
    {
        bail!("bench takes no range; list the values, like {name}={low},{high}");
    }
    // No argument has a NUL in it, so that can stand for a comma that belongs to a value.
    let values = listed.replace(r"\,", "\0").split(',').map(|value| value.trim().replace('\0', ",")).collect();
    Ok(Swept { name: name.into(), values })
}

pub fn dimensions(text: &str) -> Result<Dimensions> {
    let mut all: Vec<Swept> = Vec::new();
    for piece in text.split(',') {
        let size = match piece.rsplit_once('=') {
            Some((name, size)) => {
                all.push(Swept { name: name.into(), values: Vec::new() });
                size
            }
            None => piece,
        };
        let dimension = all.last_mut().context("write it like sequence_length=128,512")?;
        let least = if dimension.name.contains("batch") { 1 } else { 0 };
        let size = size.trim().parse::<u32>().ok().filter(|&size| size >= least);
        dimension.values.push(size.context("a size must be a whole number, and a batch at least 1")?.to_string());
    }
    Ok(Dimensions(all))
}

/// A name that is given again adds to its values.
pub fn merged<'a>(all: impl IntoIterator<Item = &'a Swept>) -> Vec<Swept> {
    let mut merged: Vec<Swept> = Vec::new();
    for swept in all {
        match merged.iter_mut().find(|earlier| earlier.name == swept.name) {
            Some(earlier) => earlier.values.extend(swept.values.iter().cloned()),
            None => merged.push(swept.clone()),
        }
    }
    merged
}

pub fn count_combinations(all: &[Swept]) -> usize {
    all.iter().map(|swept| swept.values.len()).fold(1, usize::saturating_mul)
}

/// The last name's values change fastest.
pub fn combinations(all: &[Swept]) -> Vec<Combination> {
    let mut combinations = vec![Combination::new()];
    for Swept { name, values } in all {
        let mut longer = Vec::new();
        for start in &combinations {
            longer.extend(values.iter().map(|value| [&start[..], &[(name.clone(), value.clone())]].concat()));
        }
        combinations = longer;
    }
    combinations
}

/// The value that a function gets. The text "False" would count as true there.
pub fn typed_for_python(text: &str) -> Value {
    match text {
        "true" | "True" => Value::Bool(true),
        "false" | "False" => Value::Bool(false),
        "None" => Value::Null,
        _ => number(text).map_or(text.into(), Value::Number),
    }
}

/// The value that a result shows for a command, which got the text itself. So 3.10 is not the number 3.1.
pub fn typed_for_display(text: &str) -> Value {
    number(text).filter(|number| number.to_string() == text).map_or(text.into(), Value::Number)
}

/// Digits that a whole number would not keep, as in 007 or a long id, are no number.
fn number(text: &str) -> Option<Number> {
    if text.contains(['.', 'e', 'E']) {
        return Number::from_f64(text.parse().ok()?);
    }
    let whole: i64 = text.parse().ok()?;
    (whole.to_string() == text.trim_start_matches('+')).then(|| whole.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repeated_dimension_keeps_every_size() {
        let given = [dimensions("h=1,2,w=3").unwrap(), dimensions("h=4").unwrap()];
        let all = combinations(&merged(given.iter().flat_map(|each| &each.0)));
        let spelt: Vec<String> = all.iter().map(|each| format!("{}x{}", each[0].1, each[1].1)).collect();
        assert_eq!(spelt, ["1x3", "2x3", "4x3"]);
    }

    #[test]
    fn a_value_can_be_empty_or_have_a_comma_or_an_equals_sign() {
        assert_eq!(parameter(r"flags=,-ts 3\,1, --x=y").unwrap().values, ["", "-ts 3,1", "--x=y"]);
    }

    #[test]
    fn what_is_no_list_is_refused() {
        for text in ["n", "=1", "n=", "n=1..8", "{n}=1"] {
            assert!(parameter(text).is_err(), "{text}");
        }
        for text in ["16", "n=", "n=1,", "n=-1", "batch=0"] {
            assert!(dimensions(text).is_err(), "{text}");
        }
    }

    #[test]
    fn values_keep_their_meaning() {
        let texts = ["8", ".5", "3.10", "007", "False", "fp16"];
        assert_eq!(json!(texts.map(typed_for_python)), json!([8, 0.5, 3.1, "007", false, "fp16"]));
        assert_eq!(json!(texts.map(typed_for_display)), json!([8, ".5", "3.10", "007", "False", "fp16"]));
    }
}
