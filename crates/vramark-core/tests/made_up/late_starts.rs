//! Measurements that began before the driver or a GPU had started.

use vramark_core::recording::{Cause, Fault, Kind, Record, Source};
use vramark_core::summary::Summary;

use crate::script::*;

fn without_the_driver(kind: Kind) -> Script {
    let slow = |t| Fault { t, gpu: None, source: Source::Open, cause: Cause::Slow, detail: "made up".into() };
    Script::new(kind).record(|t| Record::Fault(slow(t))).start()
}

fn without_gpu_1() -> Script {
    Script::new(Kind::Run).holds(&[]).on_gpu(1).fault(Source::Open, Cause::Slow).start()
}

fn peaks(summary: &Summary) -> Vec<Option<u64>> {
    summary.gpus.iter().map(|gpu| Some(gpu.peak_bytes?.0 >> 20)).collect()
}

#[test]
fn a_program_that_may_have_come_and_gone_has_no_peak() {
    for late in [without_the_driver(Kind::Run), without_gpu_1()] {
        let summary = late.enter(1, None, "early").holds(&[]).leave(1).succeeds();
        assert_eq!(peaks(&summary).last(), Some(&None));
        let figures =
            [summary.peak_bytes, summary.peak_at_most_bytes, summary.growth_bytes, summary.all_gpus_peak_bytes];
        assert_eq!((figures, summary.phases[0].peak_bytes), ([None; 4], None));
        assert_eq!(codes(&summary.warnings)[0], "driver_slow");
    }
}

#[test]
fn what_was_seen_later_counts_but_passes_nothing() {
    let summary = without_gpu_1().holds(&[ours(1000)]).budget(8000).succeeds();
    assert_eq!((peaks(&summary), summary.peak_bytes), (vec![Some(0), Some(1000)], mib(1000)));
    assert_eq!(codes(&summary.warnings), ["driver_slow", "budget_inconclusive"]);
}

#[test]
fn a_blocks_start_and_growth_are_unknown() {
    let summary = without_the_driver(Kind::Block).holds(&[ours(1000)]).holds(&[ours(1500)]).stop().end().summary();
    assert_eq!([summary.peak_bytes, summary.gpus[0].start_bytes, summary.growth_bytes], [mib(1500), None, None]);
}

#[test]
fn a_start_that_never_came_is_hung_and_not_slow() {
    let summary = without_gpu_1().exit(0).fault(Source::Open, Cause::Hung).end().summary();
    assert_eq!((codes(&summary.warnings)[0], summary.peak_bytes), ("driver_hung", None));
    assert!(!codes(&summary.warnings).contains(&"driver_slow"));
}
