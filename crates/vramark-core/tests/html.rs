//! Reports of several runs as pages, and the fragment for notebooks.

use std::io::Cursor;

use vramark_core::analysis::{Analysis, analyse};
use vramark_core::input::Reader;
use vramark_core::report::build::{self, ComparedFile};
use vramark_core::report::model::{ChartSet, Data, Fact, Group, Headline, Report, Role, Section, Statement};
use vramark_core::report::render::{html_fragment, html_page};
use vramark_core::report::table::{Look, Table};
use vramark_core::verdict::compare::{Limits, compare};

fn run() -> Analysis {
    analyse(&mut Reader::new(Cursor::new(include_str!("../../../tests/golden/v1.jsonl"))), None).unwrap()
}

fn named(name: &str) -> Analysis {
    let mut run = run();
    run.summary.name = Some(name.into());
    run
}

fn page_of_comparison(before: Vec<Analysis>, after: Vec<Analysis>) -> String {
    let [before, after] = [before, after].map(|analyses| ComparedFile { name: String::new(), analyses });
    let comparison = compare(&before.summaries(), &after.summaries(), Limits::default());
    html_page(&build::comparison(&comparison, &before, &after))
}

#[test]
fn compared_runs_share_their_charts_and_their_time() {
    let mut before = run();
    before.run_timeline.length = before.run_timeline.length.times(2.0);
    let html = page_of_comparison(vec![before], vec![run()]);
    assert_eq!(html.matches("<figure").count(), 3);
    assert_eq!(html.matches(r#"<svg class="dashed" viewBox="0 0 8000.0 "#).count(), 3);
    assert_eq!(html.matches(r#"<svg class="solid" viewBox="0 0 16000.0 "#).count(), 3);
}

#[test]
fn compared_runs_are_drawn_with_their_partners() {
    let html = page_of_comparison(["a: 1", "b", "gone"].map(named).into(), ["new", "b", "a: 1"].map(named).into());
    let sides_under = |title: &str| {
        let section = html.split("<h2>").find(|part| part.starts_with(title)).unwrap();
        [r#"data-name="before""#, r#"data-name="after""#].map(|side| section.contains(side))
    };
    assert_eq!(
        ["a: 1<", "b<", "gone<", "new<"].map(sides_under),
        [[true, true], [true, true], [true, false], [false, true]]
    );
}

#[test]
fn a_run_without_timelines_has_only_its_figures() {
    let saved = Analysis { timelines: Vec::new(), run_timeline: Default::default(), ..run() };
    let html = html_page(&build::run(&saved));
    assert!(html.contains("5.29 GiB</td>") && !html.contains("<figure"));
}

#[test]
fn a_huge_report_is_cut_and_says_so() {
    let rank = run();
    let words = "\"".repeat(3000);
    let table = || {
        let mut table = Table::of("Ranks", &[(); 100], 100);
        for _ in 0..5 {
            table = table.words(&words, |_| Some(&words));
        }
        Section::Table(table.finish(Look::Main))
    };
    let group = |_| Group { facts: vec![Fact::new("peak", &words).note(&words)], ..Group::default() };
    let sections = vec![
        Section::Statements(vec![Statement::new(Role::Error, &words); 1024]),
        Section::Statements(vec![Statement::new(Role::Warning, &words); 1024]),
        Section::Charts((0..1024).map(|_| ChartSet::of_one(words.clone(), &rank)).collect()),
        Section::Figures((0..1024).map(group).collect()),
        table(),
        table(),
        table(),
    ];
    let report = Report::new(Headline { subject: words.clone(), ..Headline::default() }, sections, Data::None);
    let html = html_page(&report);
    assert!(html.len() < 2 << 20 && html_fragment(&report).len() < 128 << 10);
    assert!(html.contains("the first 8 of 1024 runs") && html.contains("more, in the JSON"));
}

#[test]
fn a_fragment_is_small_and_keeps_to_itself() {
    let html = html_fragment(&build::run(&run()));
    assert!(html.contains("<svg") && html.len() < 16 << 10);
    assert!(!html.contains("<script") && !html.contains(" id="));
    let style = html.split_once("*/").unwrap().1.split_once("</style>").unwrap().0;
    for rule in style.trim().split_terminator('}') {
        let selectors = rule.split_once('{').unwrap().0;
        let outside_brackets: String = selectors.split(['(', ')']).step_by(2).collect();
        assert!(outside_brackets.split(',').all(|each| each.trim().starts_with(".vramark")), "{selectors}");
    }
}
