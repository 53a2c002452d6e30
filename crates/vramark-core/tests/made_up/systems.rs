use vramark_core::Bytes;
use vramark_core::recording::{Identity, Kind, Record};
use vramark_core::summary::Summary;

use crate::script::*;

/// Each sample is what the tree held at least, and the sum of its processes where they may share pages.
fn sampled(samples: &[(u64, Option<u64>)]) -> Summary {
    let mut script = Script::holding(1000);
    for &(least, sum) in samples {
        let bytes = Bytes::mib(least);
        script = script.record(|t| Record::Host { t, bytes, peak: bytes, at_most: sum.map(Bytes::mib), mapped: None });
    }
    script.succeeds()
}

#[test]
fn pages_that_may_be_shared_leave_the_peak_unknown_unless_it_was_higher_without_them() {
    let unknown = sampled(&[(400, Some(2000)), (500, None)]);
    assert_eq!((unknown.host_peak_bytes, codes(&unknown.warnings)), (None, vec!["host_memory_unknown"]));
    assert!(unknown.warnings[0].message().contains("between 500 MiB and 1.95 GiB"));
    let known = sampled(&[(400, Some(2000)), (3000, None)]);
    assert_eq!((known.host_peak_bytes, known.warnings), (mib(3000), Vec::new()));
}

#[test]
fn a_system_that_gives_zero_has_given_no_figure() {
    assert_eq!(sampled(&[(0, None)]).host_peak_bytes, None);
}

#[test]
fn unlisted_memory_is_a_hidden_neighbours_where_the_driver_omits_its_reservation() {
    let spike = |omits_reserved| {
        let identity = Identity { total: mib(CARD), omits_reserved, ..Identity::default() };
        let started = Script::new(Kind::Run).record(|_| Record::Gpu(identity)).card(400).list(&[]).start();
        let summary = started.card(1400).list(&[ours(1000)]).card(4400).card(1400).list(&[ours(1000)]).succeeds();
        bounds(&summary.gpus[0])
    };
    assert_eq!((spike(false), spike(true)), ((4000, 4000), (1000, 4000)));
}
