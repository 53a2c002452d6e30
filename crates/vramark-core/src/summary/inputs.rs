//! The inputs of an ONNX model, in words.

use std::collections::BTreeSet;

use crate::recording::ModelInput;

const LEAD: &str = "Inputs: ";

/// Whether two rows' inputs differ in nothing but their sizes.
pub fn are_alike(one: &[ModelInput], other: &[ModelInput]) -> bool {
    let is_alike = |(one, other): (&ModelInput, &ModelInput)| {
        one.name == other.name
            && one.element_type == other.element_type
            && one.shape.len() == other.shape.len()
            && one.values == other.values
    };
    one.len() == other.len() && one.iter().zip(other).all(is_alike)
}

/// One note for rows whose inputs [`are_alike`]. An axis whose size varies has them all, as in `int64[(1,8)x128]`.
pub fn describe_inputs(rows: &[&[ModelInput]]) -> Option<String> {
    let describe = |(position, input): (usize, &ModelInput)| {
        let sizes_of = |axis: usize| spell_sizes(rows.iter().map(|inputs| inputs[position].shape[axis]).collect());
        let shape: Vec<String> = (0..input.shape.len()).map(sizes_of).collect();
        format!("{} {}[{}] {}", input.name, input.element_type, shape.join("x"), input.values)
    };
    let each: Vec<String> = rows.first()?.iter().enumerate().map(describe).collect();
    (!each.is_empty()).then(|| format!("{LEAD}{}.", each.join("; ")))
}

fn spell_sizes(sizes: BTreeSet<u64>) -> String {
    let listed = sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
    if sizes.len() > 1 { format!("({listed})") } else { listed }
}

/// Results from before the key `inputs` have only the note.
pub fn inputs_from_note(note: &str) -> Option<Vec<ModelInput>> {
    let read = |words: &str| {
        let (head, values) = words.rsplit_once("] ")?;
        let (head, shape) = head.rsplit_once('[')?;
        let (name, element_type) = head.rsplit_once(' ')?;
        let shape = shape.split_terminator('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let [name, element_type, values] = [name, element_type, values].map(String::from);
        Some(ModelInput { name, element_type, shape, values, checksum: None })
    };
    note.strip_prefix(LEAD)?.strip_suffix('.')?.split("; ").map(read).collect()
}
