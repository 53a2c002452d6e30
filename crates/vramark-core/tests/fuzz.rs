//! Damages recordings and logs at random. A failure names its seed; `FUZZ_ROUNDS` asks for a longer search.

use std::io::Cursor;

use fastrand::Rng;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::{ReadError, Reader};
use vramark_core::log::Log;
use vramark_core::report::{build, render};
use vramark_core::{Bytes, Verdict};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests");
const BUDGET: Bytes = Bytes::mib(8192);
/// What to put in, with tildes between.
const PIECES: &str = "0~-1~1e308~18446744073709551615~9223372036854775807~4294967295~1023~,~;~\t~\"~\n~\r~\0~.~:~/~ ~[N/A]~null~\
    é~\u{feff}~\u{1b}[2J~ PM~+01:00~Z~ GiB~pid,~date,~31/12/9999~1.234~{~[";

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap())
}

fn damage(rng: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = PIECES.split('~').collect();
    let mut bytes = sample.to_vec();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..=bytes.len());
        let digits = bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let from = bytes[..at].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
        let mut lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        let (one, other) = (rng.usize(..lines.len().max(1)), rng.usize(..lines.len().max(1)));
        match rng.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..bytes.len().min(at + rng.usize(..40)))),
            2 => bytes.insert(at, rng.u8(..)),
            3 | 4 if !lines.is_empty() => {
                if rng.bool() {
                    lines.swap(one, other)
                } else {
                    lines.insert(one, lines[other].clone())
                }
                bytes = lines.concat();
            }
            _ => drop(bytes.splice(from..at + digits, rng.choice(&pieces).unwrap().bytes())),
        }
    }
    bytes
}

fn read_log(bytes: &[u8], columns: Option<&str>) -> Result<Analysis, ReadError> {
    analyse(&mut Log::open(Cursor::new(bytes.to_vec()), columns)?, Some(BUDGET))
}

/// What holds for any input: no panic, no control codes for the terminal, and figures that agree with each other.
fn check(seed: u64, read: impl FnOnce() -> Result<Analysis, ReadError> + std::panic::UnwindSafe) {
    let outcome = std::panic::catch_unwind(|| {
        let Ok(analysis) = read() else { return };
        let summary = &analysis.summary;
        let text = render::terminal(&build::run(&analysis));
        let is_our_color =
            |code: &str| ["[0m", "[1m", "[2m", "[31m", "[32m", "[33m"].iter().any(|ours| code.starts_with(ours));
        assert!(text.split('\u{1b}').skip(1).all(is_our_color));
        assert_eq!(summary.peak_bytes, summary.gpus.iter().filter_map(|gpu| gpu.peak_bytes).max());
        if summary.budget.is_some_and(|budget| budget.verdict == Verdict::Pass) {
            assert!(summary.complete && summary.peak_bytes.is_some_and(|peak| peak <= BUDGET));
        }
    });
    assert!(outcome.is_ok(), "seed {seed}");
}

#[test]
fn a_damaged_recording_is_refused_or_makes_sense() {
    let sample = std::fs::read(format!("{SAMPLES}/golden/v1.jsonl")).unwrap();
    for seed in seeds() {
        let bytes = damage(&mut Rng::with_seed(seed), &sample);
        check(seed, || analyse(&mut Reader::new(Cursor::new(&bytes)), Some(BUDGET)));
    }
}

#[test]
fn a_damaged_log_is_refused_or_makes_sense() {
    let mut paths: Vec<_> =
        std::fs::read_dir(format!("{SAMPLES}/logs")).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let samples: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let sample = rng.choice(&samples).unwrap();
        let bytes = damage(&mut rng, sample);
        let columns = (rng.u8(..4) == 0).then_some("timestamp,utilization.gpu,memory.used,memory.free");
        check(seed, || read_log(&bytes, columns));
    }
}

#[test]
fn a_log_cut_anywhere_gives_the_peaks_of_its_whole_rows() {
    let sample = std::fs::read_to_string(format!("{SAMPLES}/logs/clean.csv")).unwrap();
    let figures = |text: &str| {
        let summary = read_log(text.as_bytes(), None).unwrap().summary;
        (summary.gpus.iter().map(|gpu| (gpu.peak_bytes, gpu.end_bytes)).collect::<Vec<_>>(), summary.complete)
    };
    for cut in sample.match_indices('\n').nth(1).unwrap().0..sample.len() {
        let whole = sample[..=cut].rfind('\n').unwrap();
        assert_eq!(figures(&sample[..cut]), (figures(&sample[..=whole]).0, cut <= whole + 1), "cut at {cut}");
    }
}
