use vramark_core::doubt::BlindSpot;
use vramark_core::recording::{Bench, Cause, Entry, Fault, Hole, Kind, Record, Source, Stop};
use vramark_core::summary::Summary;
use vramark_core::{Nanos, Verdict};

use crate::script::*;

fn verdict(summary: &Summary) -> Verdict {
    summary.budget.unwrap().verdict
}

/// Recordings of a program that held 1,000 MiB and was not watched throughout, one for each way of that.
pub fn with_blind_spots() -> Vec<(Script, BlindSpot)> {
    let well = |script: Script| script.exit(0).end();
    let held = Script::holding(1000);
    let hole = |hole| (well(held.clone().record(|t| Record::Hole { t, gpu: None, hole })), BlindSpot::Hole(hole));
    let gap = Nanos::secs(5);
    let late_driver =
        |t| Fault { t, gpu: None, source: Source::Open, cause: Cause::DriverNotLoaded, detail: String::new() };
    let survived = |t| Record::Stop(Stop { t, exit_code: Some(0), survivors: Some(vec![US]), ..Stop::default() });
    let interrupted = Box::new(Bench { interrupted: true, ..Bench::default() });
    vec![
        (held.clone(), BlindSpot::NotWhole),
        (held.clone().exit(0), BlindSpot::NotWhole),
        hole(Hole::CutShort),
        hole(Hole::Unsure),
        hole(Hole::Unreadable),
        hole(Hole::NoFigure),
        hole(Hole::Pause(gap)),
        (well(held.clone().fault(Source::Card, Cause::Lost)), BlindSpot::GpuFailed { gpu: "GPU 0".into() }),
        (well(held.clone().fault(Source::Sensors, Cause::Hung)), BlindSpot::GpuFailed { gpu: "GPU 0".into() }),
        (well(held.clone().record(|t| Record::Fault(late_driver(t)))), BlindSpot::DriverFailed),
        (well(held.clone().fault(Source::List, Cause::Unsupported)), BlindSpot::GpuFailed { gpu: "GPU 0".into() }),
        (well(held.clone().fault(Source::Open, Cause::NoLibrary)), BlindSpot::GpuFailed { gpu: "GPU 0".into() }),
        (held.clone().record(survived).end(), BlindSpot::LeftRunning),
        (
            well(held.clone().record(|t| Record::Beat { t, samples: 9, longest_gap_ns: gap })),
            BlindSpot::SamplingGap(Some(gap)),
        ),
        (
            well(held.clone().with(|header| header.limit_bytes = mib(2000)).with(|header| header.traced = true)),
            BlindSpot::LimitNotEnforced,
        ),
        (well(held.clone().record(|_| Record::Bench(interrupted))), BlindSpot::Interrupted),
    ]
}

#[test]
fn a_budget_fails_on_the_peak_and_passes_on_the_upper_bound() {
    let beside = Script::new(Kind::Run).holds(&[theirs(2000)]).start().holds(&[ours(1000), theirs(2000)]);
    let between_1000_and_4000 = beside.card(6020).holds(&[ours(1000), theirs(2000)]);
    let verdicts = [999, 1000, 3999, 4000].map(|size| verdict(&between_1000_and_4000.clone().budget(size).succeeds()));
    assert_eq!(verdicts, [Verdict::Fail, Verdict::Inconclusive, Verdict::Inconclusive, Verdict::Pass]);
}

#[test]
fn a_blind_spot_stops_a_pass_but_not_a_failure() {
    for (script, blind_spot) in with_blind_spots() {
        let roomy = script.clone().budget(8000).summary();
        assert_eq!((verdict(&roomy), &roomy.blind_spots), (Verdict::Inconclusive, &vec![blind_spot.clone()]));
        assert!(roomy.warnings.last().unwrap().message().contains(&blind_spot.to_string()), "{blind_spot}");
        assert_eq!(verdict(&script.budget(999).summary()), Verdict::Fail, "{blind_spot}");
    }
}

#[test]
fn a_sensor_that_fails_is_no_blind_spot() {
    let summary = Script::holding(1000).fault(Source::Sensors, Cause::Failed).budget(1000).succeeds();
    assert_eq!(verdict(&summary), Verdict::Pass);
}

#[test]
fn a_pass_needs_a_program_that_ended_well_and_was_seen_on_gpus_that_were_all_read() {
    let failed = Script::holding(1000).budget(8000).fails();
    let unseen = Script::run().budget(8000).succeeds();
    let unread = Script::holding(1000).on_gpu(1).budget(8000).succeeds();
    for (summary, why) in [(failed, "the program failed"), (unseen, "not seen"), (unread, "GPU 1 could not be read")] {
        assert_eq!(verdict(&summary), Verdict::Inconclusive);
        assert!(summary.warnings.last().unwrap().message().contains(why), "{why}");
    }
}

#[test]
fn a_full_card_under_windows_without_counters_may_have_spilled() {
    let summary = Script::run().card(23_500).list(&[Entry { bytes: None, ..ours(0) }]).budget(CARD).succeeds();
    assert_eq!((verdict(&summary), summary.blind_spots), (Verdict::Inconclusive, vec![BlindSpot::MayHaveSpilled]));
}
