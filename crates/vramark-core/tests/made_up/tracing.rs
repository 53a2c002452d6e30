use vramark_core::analysis::Enforcement;
use vramark_core::recording::{Kind, Record};
use vramark_core::summary::Method;

use crate::script::*;

#[test]
fn the_tracer_gives_a_peak_that_the_driver_never_showed() {
    let summary = Script::run().traced(5300, 300).holds(&[ours(300)]).succeeds();
    let gpu = &summary.gpus[0];
    assert_eq!((gpu.method, bounds(gpu)), (Some(Method::Traced), (5300, 5300)));
    assert_eq!((gpu.traced_peak_bytes, gpu.overhead_bytes), (mib(5000), mib(300)));
}

#[test]
fn a_list_that_shows_far_more_overrules_the_tracer() {
    let summary = Script::run().traced(1300, 1300).holds(&[ours(4000)]).succeeds();
    assert_eq!((summary.gpus[0].method, bounds(&summary.gpus[0])), (Some(Method::Process), (4000, 4000)));
    assert_eq!(codes(&summary.warnings), ["untraced_memory"]);
}

#[test]
fn growth_of_the_whole_card_only_widens_the_traced_bound() {
    let summary = Script::new(Kind::Run).card(20).start().traced(1300, 1300).card(4020).succeeds();
    assert_eq!((summary.gpus[0].method, bounds(&summary.gpus[0])), (Some(Method::Traced), (1300, 4020)));
}

#[test]
fn a_limit_is_kept_passed_or_escaped() {
    let under_limit = |script: Script| {
        let limited = script.with(|header| header.limit_bytes = mib(2000)).with(|header| header.traced = true);
        let analysis = limited.exit(0).end().analysis();
        (analysis.enforcement, codes(&analysis.summary.warnings).contains(&"limit_not_enforced"))
    };
    let traced = |size| Script::run().traced(size, size).holds(&[ours(size)]);
    assert_eq!(under_limit(traced(2000)), (Enforcement::Kept, false));
    assert_eq!(under_limit(traced(2030)), (Enforcement::Passed, false));
    assert_eq!(under_limit(traced(2100)), (Enforcement::Passed, true));
    assert_eq!(under_limit(Script::holding(1000)), (Enforcement::Escaped, true));
    let failed = traced(1000).record(|_| Record::TracerFailed { detail: "made up".into() });
    assert_eq!(under_limit(failed), (Enforcement::Escaped, true));
}

#[test]
fn managed_memory_is_in_the_upper_bound_of_a_phase_too() {
    let mut script = Script::run().traced(1300, 1300).enter(1, None, "plain").leave(1).enter(2, None, "managed");
    script = script.traced(1300, 1300);
    let Some(Record::Traced(traced)) = script.records.last_mut() else { unreachable!() };
    traced.managed_peak = mib(900).unwrap();
    let summary = script.leave(2).succeeds();
    let upper_bounds: Vec<_> = summary.phases.iter().map(|phase| phase.peak_at_most_bytes).collect();
    assert_eq!((upper_bounds, bounds(&summary.gpus[0])), (vec![mib(1300), mib(2200)], (1300, 2200)));
}
