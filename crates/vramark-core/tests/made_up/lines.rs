//! Which line after a change stands for which before it, and which piles are leaks.

use vramark_core::Bytes;
use vramark_core::recording::{Fingerprint, Frame, Holders, Holding, Pile, Record, Stack};
use vramark_core::summary::{Gpu, Line, Summary};
use vramark_core::verdict::compare::{Limits, compare};

use crate::script::{Script, ours};

/// A line's file, number, text and MiB. Without text, its file could not be read.
type Written = (&'static str, u32, &'static str, u64);

fn summary(lines: &[Written]) -> Summary {
    let line = |&(file, line, text, size): &Written| Line {
        file: Some(file.into()),
        line: Some(line),
        function: Some("main".into()),
        bytes: Bytes::mib(size),
        fingerprint: (!text.is_empty()).then(|| Fingerprint::of(text.as_bytes())),
        ..Line::default()
    };
    let gpu = Gpu { live_peak_bytes: Some(Bytes::ZERO), lines: lines.iter().map(line).collect(), ..Gpu::default() };
    Summary { gpus: vec![gpu], ..Summary::default() }
}

/// Each change's line before and after, or 0, and its growth.
fn changes(before: &[Written], after: &[Written]) -> Vec<(u32, u32, i64)> {
    let comparison = compare(&[&summary(before)], &[&summary(after)], Limits::default());
    let lines = comparison.lines.iter();
    lines.map(|it| (it.line_before.unwrap_or(0), it.line.unwrap_or(0), it.growth_bytes >> 20)).collect()
}

#[test]
fn lines_that_only_moved_or_were_indented_have_not_changed() {
    let before = [("/old/a.py", 1, "x = f(1)", 10), ("/old/a.py", 2, "y = f(2)", 20)];
    assert_eq!(changes(&before, &[("/new/a.py", 2, "  x = f(1)", 10), ("/new/a.py", 1, "y = f(2)\r", 20)]), []);
    assert_eq!(changes(&before, &[("/b.py", 7, "x = f(1)", 10), ("/b.py", 8, "y = f(2)", 20)]), []);
}

#[test]
fn an_edited_line_is_told_from_a_new_one_in_its_old_place() {
    let before = [("a.py", 1, "x = f(1)", 10), ("a.py", 2, "y = f(2)", 20)];
    let after = [("a.py", 1, "z = g()", 10), ("a.py", 2, "x = f(3)", 40), ("a.py", 3, "y = f(2)", 20)];
    assert_eq!(changes(&before, &after), [(1, 2, 30), (0, 1, 10)]);
    assert_eq!(changes(&before, &[("a.py", 5, "x = h(n)", 5), ("a.py", 6, "y = f(2)", 20)]), [(1, 5, -5)]);
}

#[test]
fn lines_that_differ_in_numbered_names_keep_their_places_and_an_unrelated_one_is_new() {
    let before = [("a.py", 1, "h1 = f(10)", 10), ("a.py", 2, "h2 = f(20)", 20)];
    assert_eq!(
        changes(&before, &[("a.py", 1, "h1 = f(20)", 20), ("a.py", 2, "h2 = f(40)", 40)]),
        [(2, 2, 20), (1, 1, 10)]
    );
    assert_eq!(
        changes(&before, &[("a.py", 1, "h2 = f(20)", 20), ("a.py", 2, "z = g()", 10)]),
        [(0, 2, 10), (1, 0, -10)]
    );
}

#[test]
fn twins_go_by_their_folders_and_lines_without_text_by_their_sizes() {
    let before = [("/old/a/m.py", 1, "f()", 10), ("/old/b/m.py", 1, "f()", 20)];
    assert_eq!(changes(&before, &[("/new/a/m.py", 2, "f()", 20), ("/new/b/m.py", 3, "f()", 20)]), [(1, 2, 10)]);
    let before = [("<string>", 1, "", 10), ("<string>", 2, "", 20)];
    assert_eq!(changes(&before, &[("<string>", 4, "", 10), ("<string>", 5, "", 50)]), [(2, 5, 30)]);
}

/// The steps of the leaks that are named, when one line has 40 allocations of `size` MiB together, beside 1,000 MiB.
fn leaks(script: Script, size: u64, steps: u64) -> Vec<Option<u64>> {
    let frame =
        Frame { function: "main".into(), file: Some("a.py".into()), line: Some(1), own: true, fingerprint: None };
    let holding = Holding { stack: 1, bytes: Bytes::mib(size), allocations: 40 };
    let at_peak = vec![holding, Holding { stack: 0, bytes: Bytes::mib(1000), allocations: 1 }];
    let holders = Holders { at_peak, piles: vec![Pile { holding, steps }], ..Holders::default() };
    let script = script
        .record(|_| Record::Frame { id: 0, frame: Box::new(frame) })
        .record(|_| Record::Stack { id: 1, stack: Stack { frames: vec![0], borrowed: false } })
        .record(|_| Record::Holders(Box::new(holders)));
    script.exit(0).summary().gpus[0].leaking_lines.iter().map(|leaking| leaking.steps).collect()
}

#[test]
fn a_pile_is_a_leak_if_it_is_large_and_grew_with_steps_or_steadily_with_time() {
    assert_eq!(leaks(Script::holding(1000), 16, 8), [Some(8)]);
    assert_eq!(leaks(Script::holding(1000), 15, 39), []);
    assert_eq!(leaks(Script::holding(1000), 400, 7), []);
    let rising = (0..40).fold(Script::run(), |script, step| script.holds(&[ours(1000 + 10 * step)]).wait(1000));
    assert_eq!(leaks(rising, 400, 0), [None]);
}
