//! Judges a last row that has no line end: an editor may have dropped that, or the log may be cut.

use super::cells::is_placeholder;
use super::columns::Field;
use super::number::Number;
use super::row::Row;
use crate::import::gpu::Gpu;
use crate::import::reading::Reading;
use crate::import::recorder::Recorder;

pub enum Ending {
    Whole,
    /// It is a bare size, which may have lost digits.
    Unsure,
    Cut,
}

/// `above` is the last cell of the row before.
pub fn judge(row: &Row, above: &str, reading: &Reading, recorder: &Recorder) -> Ending {
    let cell = row.last_cell();
    if above.is_empty() || (!cell.is_empty() && is_placeholder(cell)) {
        return Ending::Whole;
    }
    let unit_length = |cell| Number::parse(cell).map(|number| number.unit.len());
    let is_cut = match (row.layout.columns.last_field(), unit_length(cell), unit_length(above)) {
        _ if cell.is_empty() || cell.starts_with('[') => true,
        (Some(Field::Time), ..) => cell.len() < above.len(),
        (Some(Field::Host | Field::Uuid | Field::Bus | Field::Serial | Field::GpuName), ..) => {
            let known = || recorder.gpus.iter().flat_map(|gpu| gpu.id.words());
            known().any(|word| word.starts_with(cell)) && !known().any(|word| word == cell)
        }
        (Some(Field::ProcessName), ..) => false,
        (_, Some(unit), Some(unit_above @ 1..)) => unit < unit_above,
        (Some(Field::Used | Field::Peak), Some(0), _) => return judge_bare_size(reading, recorder.find(&reading.gpu)),
        _ => false,
    };
    if is_cut { Ending::Cut } else { Ending::Whole }
}

fn judge_bare_size(reading: &Reading, gpu: Option<&Gpu>) -> Ending {
    let used = reading.used.unwrap_or_default();
    let stood_still = gpu.is_some_and(|gpu| gpu.latest_used == Some(used));
    let has_no_room_for_a_digit = reading.total.is_some_and(|total| used.times(10.0) > total);
    let is_far_below_the_rest = gpu.is_some_and(|gpu| gpu.least_used > Some(used.times(5.0)));
    if stood_still || has_no_room_for_a_digit {
        Ending::Whole
    } else if is_far_below_the_rest && reading.processes.is_empty() {
        Ending::Cut
    } else {
        Ending::Unsure
    }
}
