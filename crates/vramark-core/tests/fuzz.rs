//! Damages recordings and logs at random. A failure names its file and seed; `FUZZ_ROUNDS` asks for a longer search.

use std::fs;
use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use vramark_core::analysis::{Analysis, analyse};
use vramark_core::import::Log;
use vramark_core::input::{ReadError, Reader};
use vramark_core::report::{build, render};
use vramark_core::sweep::Sweep;
use vramark_core::{Bytes, Verdict};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests");
const BUDGET: Bytes = Bytes::mib(8192);
const ROUNDS: u64 = 40;

const ESCAPE: &str = "\u{1b}[2J";
const MARKUP: &str = "<img src=x>";
const NUMBERS: &[&str] =
    &["0", "-1", "1.234", "1023", "1e308", "4294967295", "9223372036854775807", "18446744073709551615"];
const MARKS: &[&str] = &[",", ";", "\t", "\"", "\n", "\r", "\0", ".", ":", ": ", "/", " ", "|", "{", "[", "\u{feff}"];
const WORDS: &[&str] =
    &["[N/A]", "null", "é", " PM", "+01:00", "Z", " GiB", "pid,", "date,", "31/12/9999", ESCAPE, MARKUP];

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => _ = bytes.drain(at..bytes.len().min(at + rng.usize(..40))),
        2 => bytes.insert(at, rng.u8(..)),
        3 | 4 => swap_or_repeat_a_line(rng, bytes),
        _ => {
            let is_digit = |byte: &&u8| byte.is_ascii_digit();
            let start = at - bytes[..at].iter().rev().take_while(is_digit).count();
            let end = at + bytes[at..].iter().take_while(is_digit).count();
            let piece = rng.choice([NUMBERS, MARKS, WORDS].concat()).unwrap();
            bytes.splice(start..end, piece.bytes());
        }
    }
}

fn swap_or_repeat_a_line(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let mut lines: Vec<&[u8]> = bytes.split(|&byte| byte == b'\n').collect();
    let (one, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    if rng.bool() {
        lines.swap(one, other);
    } else {
        lines.insert(one, lines[other]);
    }
    *bytes = lines.join(&b'\n');
}

/// What holds for any input: figures that agree with each other, and no text of the input's taken for code.
fn assert_sound(analysis: &Analysis) {
    let summary = &analysis.summary;
    assert_eq!(summary.peak_bytes, summary.gpus.iter().filter_map(|gpu| gpu.peak_bytes).max());
    if summary.budget.is_some_and(|budget| budget.verdict == Verdict::Pass) {
        assert!(summary.complete && summary.peak_bytes.is_some_and(|peak| peak <= BUDGET));
    }
    let mut reports = vec![build::run(analysis)];
    if summary.benchmark.is_some() {
        reports.push(build::benchmarks(&Sweep::new(vec![summary], Vec::new()), std::slice::from_ref(analysis)));
    }
    for report in &reports {
        for form in [render::terminal, render::plain_text, render::markdown, render::csv, render::folded] {
            assert!(!form(report).contains(ESCAPE));
        }
        assert!(!render::html_page(report).contains(MARKUP));
    }
    serde_json::from_str::<serde_json::Value>(&render::json(summary)).unwrap();
}

/// Most damage leaves a file readable, so a reader that refuses most of it fails too.
fn assert_survives_damage(path: &Path, read: impl Fn(&[u8]) -> Result<Analysis, ReadError>) {
    let sample = fs::read(path).unwrap();
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = sample.clone();
        for _ in 0..rng.usize(1..5) {
            damage(&mut rng, &mut bytes);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if let Ok(analysis) = read(&bytes) {
                assert_sound(&analysis);
                accepted += 1;
            }
        }));
        assert!(outcome.is_ok(), "{}, seed {seed}", path.display());
    }
    assert!(3 * accepted > rounds, "{}: only {accepted} of {rounds} were read", path.display());
}

#[test]
fn a_damaged_recording_is_refused_or_makes_sense() {
    let files = fs::read_dir(Path::new(SAMPLES).join("golden")).unwrap().map(|entry| entry.unwrap().path());
    let recordings: Vec<PathBuf> = files.filter(|path| path.extension() == Some("jsonl".as_ref())).collect();
    assert!(!recordings.is_empty());
    for path in recordings {
        assert_survives_damage(&path, |bytes| analyse(&mut Reader::new(Cursor::new(bytes)), Some(BUDGET)));
    }
}

#[test]
fn a_damaged_log_is_refused_or_makes_sense() {
    let folder = Path::new(SAMPLES).join("logs");
    let logs: serde_json::Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    for (name, expected) in logs.as_object().unwrap() {
        let columns = expected["columns"].as_str();
        assert_survives_damage(&folder.join(name), |bytes| {
            analyse(&mut Log::open(Cursor::new(bytes), None, columns)?, Some(BUDGET))
        });
    }
}
