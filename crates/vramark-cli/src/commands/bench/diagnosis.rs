//! The failures of a row that its process cannot tell of itself.

use vramark_core::recording::{BenchError, BenchErrorCode, mask_line};

use super::arguments::Device;
use crate::exit;

const SIGKILL: i32 = 9;
const LAST_SIGNAL: i32 = 64;

/// How much of the worker's output is quoted.
const QUOTED_LINES: usize = 3;
const QUOTED_CHARACTERS: usize = 600;

/// What is known of a row whose worker has ended.
pub struct Symptoms<'a> {
    pub device: Device,
    pub visible_gpus: usize,
    /// ONNX Runtime says itself where it runs, and a function does not.
    pub is_function: bool,
    pub exit_code: i32,
    pub workers_error: Option<&'a BenchError>,
    pub timed_calls: usize,
    pub seen_on_gpu: bool,
    /// The end of its output, and whether any of that spoke of running out of memory.
    pub output: &'a str,
    pub lacked_memory: bool,
}

/// `None` if the worker's own account stands.
pub fn diagnose(row: &Symptoms) -> Option<BenchError> {
    let lacks_gpu = match row.device {
        Device::Cpu => false,
        Device::Cuda(number) => usize::from(number.unwrap_or(0)) >= row.visible_gpus,
    };
    if let Some(own) = row.workers_error {
        return (own.code == BenchErrorCode::Crashed && lacks_gpu).then(|| BenchError {
            code: BenchErrorCode::CpuFallback,
            message: format!("CUDA shows no such GPU here; run `vramark doctor`. {}", own.message),
        });
    }
    let missed_gpu = row.is_function && row.device != Device::Cpu && (lacks_gpu || !row.seen_on_gpu);
    match row.exit_code {
        exit::INTERRUPTED => None,
        0 if row.timed_calls == 0 => Some(BenchError {
            code: BenchErrorCode::Crashed,
            message: format!("the process ended before it had timed anything{}", last_words(row.output)),
        }),
        0 if missed_gpu => Some(BenchError {
            code: BenchErrorCode::CpuFallback,
            message: format!(
                "it was asked for {} and was not seen on that GPU; check that it uses its device",
                row.device
            ),
        }),
        0 => None,
        code => Some(of_exit(code, row.output, row.lacked_memory)),
    }
}

/// For a process that has failed without an account of its own.
pub fn of_exit(exit_code: i32, output: &str, lacked_memory: bool) -> BenchError {
    let signal = exit_code.saturating_sub(exit::SIGNAL_BASE);
    let (code, what) = if signal == SIGKILL {
        (BenchErrorCode::Crashed, "it was killed, as happens when the host runs out of memory".into())
    } else if lacked_memory {
        (BenchErrorCode::OutOfMemory, format!("it ended with exit code {exit_code}"))
    } else if cfg!(unix) && (1..=LAST_SIGNAL).contains(&signal) {
        (BenchErrorCode::Crashed, format!("it died of signal {signal}"))
    } else {
        (BenchErrorCode::Crashed, format!("it ended with exit code {exit_code}"))
    };
    BenchError { code, message: what + &last_words(output) }
}

/// A shell gives only its last command's exit code, so this is all that shows a failure of an earlier one.
pub fn of_hidden_failure(line: &str, errors: &str) -> Option<String> {
    if !line.contains(['|', ';', '\n']) {
        return None;
    }
    let words = last_words(errors);
    let (_, last) = words.rsplit_once('\n')?;
    Some(format!("Only the exit code of its last part counts. Its standard error ended with: {last}"))
}

/// The last few lines that say anything, each after a line break.
fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let mut words = String::new();
    for line in &lines[lines.len().saturating_sub(QUOTED_LINES)..] {
        let line = mask_line(line);
        words.push('\n');
        words.extend(line.chars().skip(line.chars().count().saturating_sub(QUOTED_CHARACTERS)));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEALTHY: Symptoms = Symptoms {
        device: Device::Cuda(None),
        visible_gpus: 1,
        is_function: true,
        exit_code: 0,
        workers_error: None,
        timed_calls: 10,
        seen_on_gpu: true,
        output: "one\ntwo\n\nthree\nfour\n",
        lacked_memory: false,
    };

    fn code(row: Symptoms) -> Option<BenchErrorCode> {
        diagnose(&row).map(|error| error.code)
    }

    #[test]
    fn a_row_that_ran_or_was_interrupted_has_no_error() {
        assert_eq!(code(HEALTHY), None);
        assert_eq!(code(Symptoms { lacked_memory: true, ..HEALTHY }), None);
        assert_eq!(code(Symptoms { exit_code: exit::INTERRUPTED, timed_calls: 0, ..HEALTHY }), None);
    }

    #[test]
    fn only_a_function_on_cuda_must_be_seen_there() {
        let unseen = || Symptoms { seen_on_gpu: false, ..HEALTHY };
        assert_eq!(code(unseen()), Some(BenchErrorCode::CpuFallback));
        assert_eq!(code(Symptoms { device: Device::Cuda(Some(1)), ..HEALTHY }), Some(BenchErrorCode::CpuFallback));
        assert_eq!(code(Symptoms { device: Device::Cpu, ..unseen() }), None);
        assert_eq!(code(Symptoms { is_function: false, ..unseen() }), None);
    }

    #[test]
    fn the_workers_own_error_stands_unless_it_crashed_for_want_of_a_gpu() {
        let own = BenchError { code: BenchErrorCode::Crashed, message: "no device".into() };
        let crashed = || Symptoms { exit_code: 1, workers_error: Some(&own), ..HEALTHY };
        assert_eq!(code(crashed()), None);
        assert_eq!(code(Symptoms { visible_gpus: 0, ..crashed() }), Some(BenchErrorCode::CpuFallback));
    }

    #[test]
    fn a_death_is_put_down_to_memory_only_by_its_words() {
        assert_eq!(
            code(Symptoms { exit_code: 134, lacked_memory: true, ..HEALTHY }),
            Some(BenchErrorCode::OutOfMemory)
        );
        assert_eq!(code(Symptoms { exit_code: 137, lacked_memory: true, ..HEALTHY }), Some(BenchErrorCode::Crashed));
        let error = diagnose(&Symptoms { exit_code: 3, ..HEALTHY }).unwrap();
        assert_eq!(error.message, "it ended with exit code 3\ntwo\nthree\nfour");
    }
}
