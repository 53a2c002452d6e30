//! The report's model and its forms, on made-up summaries.

use vramark_core::analysis::Analysis;
use vramark_core::job::Job;
use vramark_core::recording::{Allocation, BenchError, BenchErrorCode, Refusal, RefusedBy, Torch};
use vramark_core::report::build;
use vramark_core::report::model::{Data, Fact, Group, Headline, Report, Role, Section, Statement, Tone};
use vramark_core::report::render::{csv, csv_cell, html_fragment, html_page, markdown, plain_text, terminal};
use vramark_core::report::table::{Detail, Look, Table};
use vramark_core::summary::{Benchmark, Budget, Gpu, Method, Phase, Process, RankPeak, Refused, Sampling, Summary};
use vramark_core::sweep::Sweep;
use vramark_core::warning::{BudgetDoubt, Warning};
use vramark_core::{Bytes, Verdict};

fn undated(refusal: Refusal) -> Refused {
    Refused { refusal, at_seconds: None, phase: None }
}

fn gpu(index: u32, peak: u64) -> Gpu {
    let peak = Some(Bytes::mib(peak));
    Gpu { index, method: Some(Method::Process), peak_bytes: peak, peak_at_most_bytes: peak, ..Gpu::default() }
}

fn summary(gpus: Vec<Gpu>) -> Summary {
    let peak = gpus.iter().filter_map(|gpu| gpu.peak_bytes).max();
    Summary {
        name: Some("infer".into()),
        complete: true,
        seconds: Some(2.0),
        seen_on_gpu: true,
        peak_bytes: peak,
        peak_at_most_bytes: peak,
        gpus,
        ..Summary::default()
    }
}

fn phase(name: &str, rank: Option<u32>, phases: Vec<Phase>) -> Phase {
    Phase { name: name.into(), rank, calls: 1, phases, seconds: Some(0.0), ..Phase::default() }
}

fn benchmark(error: Option<BenchErrorCode>) -> Benchmark {
    let bench: Benchmark = serde_json::from_str(r#"{"runs": 0, "batch": 1}"#).unwrap();
    Benchmark { error: error.map(|code| BenchError { code, message: "It failed.\nIn line 3.".into() }), ..bench }
}

/// Without timelines, as a saved result is.
fn analysis(summary: Summary) -> Analysis {
    Analysis { summary, ..Analysis::default() }
}

fn of_sections(sections: Vec<Section>) -> Report {
    Report::new(Headline { subject: "subject".into(), ..Headline::default() }, sections, Data::None)
}

fn forms(report: &Report) -> [String; 4] {
    [plain_text(report), markdown(report), html_page(report), html_fragment(report)]
}

#[track_caller]
fn assert_every_form_says(report: &Report, phrases: &[&str]) {
    for form in forms(report) {
        for phrase in phrases {
            assert!(form.contains(phrase), "{phrase:?} is missing from:\n{form}");
        }
    }
}

fn benchmarks(rows: &[Analysis]) -> Report<'_> {
    build::benchmarks(&Sweep::new(rows.iter().map(|row| &row.summary).collect(), Vec::new()), rows)
}

#[test]
fn every_kind_of_section_is_in_every_form() {
    let group = |title: Option<&str>, fact| {
        vec![Group { title: title.map(String::from), facts: vec![fact], ..Group::default() }]
    };
    let roles =
        [Role::Answer(Tone::Good), Role::Finding, Role::Error, Role::Budget(Verdict::Pass), Role::Warning, Role::Note];
    let statements = roles.iter().enumerate().map(|(number, &role)| Statement::new(role, format!("statement{number}")));
    let mut sections = vec![
        Section::Statements(statements.collect()),
        Section::Figures(group(Some("title1"), Fact::new("label1", "figure1").note("note1"))),
        Section::Figures(group(None, Fact::new("label2", "figure2").note("note2"))),
        Section::Layers(group(Some("title3"), Fact::new("label3", "figure3").note("note3"))),
    ];
    for (number, look) in [Look::Main, Look::Inset, Look::Phases, Look::Status].into_iter().enumerate() {
        let table = Table::of("Table", std::slice::from_ref(&number), 1)
            .words("heading", |number| Some(format!("cell{number}")))
            .details(|number| vec![Detail { text: format!("detail{number}"), is_aside: false }]);
        sections.push(Section::Table(table.finish(look)));
    }
    let phrases = "subject statement0 statement1 statement2 statement3 statement4 statement5 title1 label1 figure1 note1 \
                   label2 figure2 note2 title3 label3 figure3 note3 heading cell0 cell1 cell2 cell3 detail0 detail3";
    assert_every_form_says(&of_sections(sections), &Vec::from_iter(phrases.split(' ')));
}

#[test]
fn every_form_of_a_run_has_all_of_its_figures() {
    let traced = Gpu {
        method: Some(Method::Traced),
        traced_peak_bytes: Some(Bytes::mib(700)),
        overhead_bytes: Some(Bytes::mib(201)),
        largest_allocations: vec![Allocation { bytes: Bytes::mib(602), kind: "pool".into(), pid: 1 }],
        refusals: vec![undated(Refusal {
            bytes: Bytes::mib(803),
            held_bytes: Bytes::mib(901),
            pid: 1,
            by: RefusedBy::Limit,
        })],
        ..gpu(0, 901)
    };
    let sampled = Gpu { start_bytes: Some(Bytes::mib(104)), device_energy_joules: Some(3600.0), ..gpu(1, 509) };
    let exact = Some(Bytes::mib(406));
    let run = analysis(Summary {
        all_gpus_peak_bytes: Some(Bytes::mib(997)),
        sampling: Sampling { interval_seconds: Some(0.0018), ..Sampling::default() },
        torch: Some(Torch {
            allocated_peak_bytes: Bytes::mib(300),
            allocated_peak_at_most_bytes: None,
            reserved_peak_bytes: Bytes::mib(406),
            reserved_peak_at_most_bytes: exact,
        }),
        ..summary(vec![traced, sampled, gpu(2, 0)])
    });
    let figures = ["201 MiB", "602 MiB pool", "803 MiB", "by the limit", "104 MiB", "grew by 405 MiB", "3.60 kJ"];
    assert_every_form_says(&build::run(&run), &figures);
    let overall = ["997 MiB", "every 1.80 ms", "300 MiB or more allocated, 406 MiB reserved", "Not seen on", "GPU 2"];
    assert_every_form_says(&build::run(&run), &overall);
}

#[test]
fn a_launchers_own_phases_stand_beside_its_workers() {
    let worked_on =
        Gpu { ranks: vec![RankPeak { rank: 0, peak_bytes: Bytes::mib(100), ..RankPeak::default() }], ..gpu(0, 100) };
    let phases = vec![phase("prepare", None, Vec::new()), phase("train", Some(0), Vec::new())];
    let run = analysis(Summary { worker_ranks: vec![0], phases, ..summary(vec![worked_on]) });
    assert_every_form_says(&build::run(&run), &["prepare", "train", "rank 0"]);
}

#[test]
fn the_terminal_is_briefer_than_the_other_forms() {
    let process = |pid| Process { pid, rank: None, name: None, peak_bytes: Bytes::mib(1) };
    let crowded =
        Gpu { processes: (7001..=7010).map(process).collect(), min_free_bytes: Some(Bytes(5)), ..gpu(0, 100) };
    let phases = (1..=45).map(|number| phase(&format!("step{number}"), None, Vec::new())).collect();
    let run = analysis(Summary { phases, ..summary(vec![crowded]) });
    let [text, others @ ..] = forms(&build::run(&run));
    assert!(text.contains("and 2 more, in the JSON") && text.contains("and 5 more, in the JSON"));
    for phrase in ["7010", "step45", "least free"] {
        assert!(!text.contains(phrase) && others.iter().all(|form| form.contains(phrase)), "{phrase}");
    }
}

#[test]
fn a_table_drops_empty_columns_and_counts_the_rows_left_out() {
    let table = Table::of("Numbers", &[1, 2, 3, 4, 5], 2)
        .figures("odd", |number| (number % 2 == 1).then_some(number))
        .figures("large", |number| (*number > 2).then_some(number))
        .finish(Look::Main);
    let report = of_sections(vec![Section::Table(table)]);
    assert_eq!(plain_text(&report), "vramark  subject\n\nodd\n  1\n  -\nand 3 more, in the JSON\n");
    assert_every_form_says(&report, &["and 3 more, in the JSON"]);
}

#[test]
fn a_page_starts_with_the_verdict_and_the_terminal_ends_with_it() {
    let statements = vec![
        Statement::new(Role::Warning, "A caveat."),
        Statement::new(Role::Finding, "A leak."),
        Statement::answer(Tone::Bad, "A verdict."),
    ];
    let report = of_sections(vec![Section::Statements(statements)]);
    assert_eq!(plain_text(&report), "vramark  subject\n\nwarning: A caveat.\nfinding: A leak.\nA verdict.\n");
    assert_eq!(markdown(&report), "### vramark: subject\n\n❌ A verdict.\n\n❌ A leak.\n\n⚠️ A caveat.\n");
}

#[test]
fn users_text_stays_text_in_every_form() {
    const HOSTILE: &str = "\x1b[2J\n<img>";
    let process = |pid| Process { pid, rank: None, name: Some(HOSTILE.into()), peak_bytes: Bytes::mib(1) };
    let named = Gpu { name: Some(HOSTILE.into()), processes: vec![process(1), process(2)], ..gpu(0, 100) };
    let notes = vec![HOSTILE.into()];
    let hostile = Summary {
        name: Some(HOSTILE.into()),
        exception: Some(HOSTILE.into()),
        host: Some(HOSTILE.into()),
        phases: vec![phase(HOSTILE, None, Vec::new())],
        ..summary(vec![named])
    };
    let bench = Benchmark { device: Some(HOSTILE.into()), notes, ..benchmark(None) };
    let runs = [analysis(Summary { benchmark: Some(bench), ..hostile.clone() }), analysis(hostile)];
    let job = Job::new(&[(HOSTILE, &runs[0].summary), (HOSTILE, &runs[1].summary)], &[]);
    for report in [build::run(&runs[0]), build::run(&runs[1]), benchmarks(&runs[..1]), build::job(&job, &runs)] {
        for form in [terminal(&report), csv(&report)] {
            assert!(
                form.contains(r"\u{1b}[2J\n<img>") && !form.contains("\x1b[2J") && !form.contains("\n<img"),
                "{form}"
            );
        }
        for form in [markdown(&report), html_page(&report)] {
            assert!(form.contains("&lt;img&gt;") && !form.contains("<img") && !form.contains('\x1b'), "{form}");
        }
    }
}

#[test]
fn a_csv_cell_is_no_formula_and_no_further_column() {
    assert_eq!(
        ["", "plain", " =1", "a;=1", "a,\"b\""].map(csv_cell),
        ["", "plain", "' =1", "\"a;=1\"", r#""a,""b""""#]
    );
}

#[test]
fn csv_tells_apart_the_gpus_of_several_hosts() {
    let on = |host: &str| Gpu { host: Some(host.into()), ..gpu(0, 100) };
    let text = csv(&build::run(&analysis(summary(vec![on("node1"), on("node2")]))));
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    let column = rows[0].iter().position(|&name| name == "host").unwrap();
    assert_eq!([rows[1][column], rows[2][column]], ["node1", "node2"]);
}

#[test]
fn a_phase_that_only_a_later_rank_has_goes_under_its_parent() {
    let rank = |rank, inner| {
        let phases = vec![phase("train", None, inner), phase("save", None, Vec::new())];
        analysis(Summary { rank: Some(rank), phases, ..summary(vec![gpu(0, 100)]) })
    };
    let runs = [rank(0, Vec::new()), rank(1, vec![phase("validate", None, Vec::new())])];
    let job = Job::new(&[("a", &runs[0].summary), ("b", &runs[1].summary)], &[]);
    let text = plain_text(&build::job(&job, &runs));
    let rows: Vec<&str> = text.lines().skip_while(|line| !line.starts_with("phase")).skip(1).take(3).collect();
    assert!(
        rows[0].starts_with("train") && rows[1].starts_with("  validate ") && rows[2].starts_with("save"),
        "{text}"
    );
}

#[test]
fn a_statement_about_some_of_a_benchmarks_rows_names_them() {
    let row = |name: &str, error| {
        let bench = Benchmark { notes: vec!["Of all.".into()], ..benchmark(error) };
        analysis(Summary { name: Some(name.into()), benchmark: Some(bench), ..summary(Vec::new()) })
    };
    let rows = [row("a", None), row("b", Some(BenchErrorCode::BadModel))];
    let text = plain_text(&benchmarks(&rows));
    assert!(text.ends_with("bad model\n\nnote:    Of all.\nerror:   b: It failed.\n         In line 3.\n"), "{text}");
}

#[test]
fn a_budget_that_could_not_be_judged_is_a_caution_in_a_run_and_in_a_benchmark() {
    let doubt = BudgetDoubt::WithinBounds { gpu: "GPU 0".into(), at_most: Bytes::mib(300) };
    let rows = [analysis(Summary {
        budget: Some(Budget { bytes: Bytes::mib(200), verdict: Verdict::Inconclusive }),
        warnings: vec![Warning::BudgetInconclusive(doubt)],
        benchmark: Some(benchmark(None)),
        ..summary(vec![gpu(0, 100)])
    })];
    for report in [build::run(&rows[0]), benchmarks(&rows)] {
        let tones: Vec<Tone> = report.answer().iter().map(|statement| statement.role.tone()).collect();
        assert_eq!(tones, [Tone::Caution]);
        assert!(report.remarks().is_empty());
    }
}

#[test]
fn a_job_of_several_launchers_has_their_own_phases() {
    let node = |rank, own| {
        let phases = vec![phase(own, None, Vec::new()), phase("step", Some(rank), Vec::new())];
        analysis(Summary { worker_ranks: vec![rank], phases, ..summary(vec![gpu(0, 100)]) })
    };
    let nodes = [node(0, "download"), node(1, "unpack")];
    let job = Job::new(&[("a", &nodes[0].summary), ("b", &nodes[1].summary)], &[]);
    let report = build::job(&job, &nodes);
    assert_every_form_says(&report, &["download", "unpack", "step"]);
    assert!(csv(&report).contains("unpack"));
}

#[test]
fn a_benchmark_that_went_without_memory_says_so() {
    let refusal = Refusal { bytes: Bytes::mib(803), held_bytes: Bytes::mib(100), pid: 1, by: RefusedBy::Limit };
    let refused = Gpu { refusals: vec![undated(refusal)], ..gpu(0, 100) };
    let rows = [analysis(Summary { benchmark: Some(benchmark(None)), ..summary(vec![refused]) })];
    assert_every_form_says(&benchmarks(&rows), &["refused memory, up to 803 MiB"]);
}
