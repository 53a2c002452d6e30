//! Documents of several runs as pages, and the fragment for notebooks.

use std::io::Cursor;

use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::Reader;
use vramark_core::report::document::{Document, Table, Tone};
use vramark_core::report::html::{fragment, page};

fn run() -> Analysis {
    analyse(&mut Reader::new(Cursor::new(include_str!("../../../tests/golden/v1.jsonl"))), None).unwrap()
}

#[test]
fn overlaid_runs_share_their_charts_and_their_time() {
    let (mut before, after) = (run(), run());
    before.run_timeline.length = after.run_timeline.length.times(2.0);
    let runs = vec![("before".into(), &before), ("after".into(), &after)];
    let html = page(&Document { runs, overlaid: true, ..Document::default() });
    assert_eq!(html.matches("<figure").count(), 3);
    assert_eq!(html.matches("<svg class='dashed' viewBox='0 0 8000.0 ").count(), 3);
    assert_eq!(html.matches("<svg class='solid' viewBox='0 0 16000.0 ").count(), 3);
}

#[test]
fn overlaid_runs_are_paired_by_name() {
    let run = run();
    let runs = ["before: a", "before: b", "after: b", "after: a"].map(|label| (label.into(), &run)).into();
    let html = page(&Document { runs, overlaid: true, ..Document::default() });
    let sections: Vec<_> = html.split("<h2>").skip(1).map(|part| (&part[..1], part.contains("'after'"))).collect();
    assert_eq!(sections, [("a", true), ("b", true)]);
}

#[test]
fn a_run_without_timelines_has_only_its_tables() {
    let saved = Analysis { timelines: Vec::new(), run_timeline: Default::default(), ..run() };
    let html = page(&Document::of(&saved));
    assert!(html.contains("<td>5.29 GiB</td>") && !html.contains("<figure"));
}

#[test]
fn a_huge_document_is_cut_and_says_so() {
    let (rank, words) = (run(), "\"".repeat(3000));
    let table = || Table { title: "Ranks", rows: vec![vec![words.clone(); 10]; 100], words: 1 };
    let document = Document {
        title: words.clone(),
        answer: vec![(Tone::Bad, words.clone()); 1024],
        remarks: vec![(Tone::Caution, words.clone()); 1024],
        tables: (0..10).map(|_| table()).collect(),
        runs: vec![(words.clone(), &rank); 1024],
        ..Document::default()
    };
    let html = page(&document);
    assert!(html.len() < 2 << 20 && fragment(&document).len() < 128 << 10);
    assert!(html.contains("the first 8 of 1024 runs") && html.contains("more, in the JSON"));
}

#[test]
fn a_fragment_is_small_and_keeps_to_itself() {
    let html = fragment(&Document::of(&run()));
    assert!(html.contains("<svg") && html.len() < 16 << 10);
    assert!(!html.contains("<script") && !html.contains(" id="));
    let style = html.split_once("*/").unwrap().1.split_once("</style>").unwrap().0;
    for rule in style.trim().split_terminator('}') {
        let selectors = rule.split_once('{').unwrap().0;
        let outside_brackets: String = selectors.split(['(', ')']).step_by(2).collect();
        assert!(outside_brackets.split(',').all(|each| each.trim().starts_with(".vramark")), "{selectors}");
    }
}
