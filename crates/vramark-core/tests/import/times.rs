//! Timestamps, and clocks that misbehave.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};

use super::*;

const NOON: DateTime = date(2026, 3, 4).at(12, 59, 58, 0);
const BEFORE_MIDNIGHT: DateTime = date(2026, 3, 4).at(23, 59, 58, 0);

fn dated(format: &str, start: DateTime, step: SignedDuration) -> String {
    let time = |tick| format!("\"{}\"", (start + step * tick as i32).strftime(format));
    HEADER.to_owned() + &rows_at(time).concat()
}

#[test]
fn times_are_read_however_spelt() {
    let formats = [
        "%FT%TZ",
        "%FT%T.250-05:00",
        "%F %T,250",
        "%F %T.250000000000",
        "%F %T GMT+1",
        "%d.%m.%Y %T",
        "%-d.%-m.%Y %-H:%-M:%-S.1",
        "%d/%m/%y %T",
        "%m/%d/%Y %I:%M:%S %p",
        "%a %b %e %T UTC %Y",
        "%a %d %b %Y %I:%M:%S %p UTC",
        "%B %d, %Y %T",
        "%b %d %T",
        "%d-%b-%Y %T",
        "%Y%m%d%H%M%S",
        "%F_%H-%M-%S",
        "%T",
        "%M:%S.0",
    ];
    for start in [NOON, BEFORE_MIDNIGHT] {
        for format in formats {
            assert_same(&read(dated(format, start, SignedDuration::from_secs(1))), &read(clean()), format);
        }
    }
}

#[test]
fn a_count_is_read_in_the_unit_that_its_size_implies() {
    let counts: [fn(usize) -> String; 5] = [
        |tick| format!("{}", 1_772_619_300 + tick),
        |tick| format!("{}000", 1_772_619_300 + tick),
        |tick| format!("{:.8}", 46_085.5 + tick as f64 / 86_400.0),
        |tick| format!("{tick} s"),
        |tick| format!("25:00:0{tick}"),
    ];
    for count in counts {
        assert_same(&read(HEADER.to_owned() + &rows_at(count).concat()), &read(clean()), &count(0));
    }
}

#[test]
fn a_date_may_have_a_column_of_its_own() {
    let summary = read("Date,Time,memory.used\n4.3.2026,23:59:58,5\n6.3.2026,00:00:2,7\n");
    assert_eq!(summary.seconds, Some(86_404.0));
}

#[test]
fn days_that_could_be_months_are_refused_until_the_order_is_known() {
    let every = |days: i64| dated("%d/%m/%Y %T", NOON, SignedDuration::from_hours(24 * days));
    assert_refused(&every(1), None, &["line 4", "05/03/2026", "[dmy]"]);
    let told = try_read(every(1), Some("timestamp [dmy],index,name,memory.total,memory.used")).unwrap();
    assert_eq!(told.seconds, Some(4.0 * 86_400.0));
    assert_eq!(read(every(3)).seconds, Some(12.0 * 86_400.0));
}

#[test]
fn a_clock_set_back_costs_no_time() {
    let summary = read(clean().replace("10:15:03", "09:15:03").replace("10:15:04", "09:15:04"));
    assert_eq!(codes(&summary), ["clock_set_back"]);
    assert_same(&Summary { warnings: Vec::new(), ..summary }, &read(clean()), "set back");
}

#[test]
fn without_usable_times_only_the_times_are_unknown() {
    let reversed: String = rows().into_iter().rev().collect();
    let unreadable = rows_at(|_| "noon".into()).concat();
    for log in [clean().replace("timestamp", "x"), HEADER.to_owned() + &reversed, HEADER.to_owned() + &unreadable] {
        let summary = read(log);
        assert_eq!((summary.seconds, summary.gpus[0].peak_at_seconds), (None, None));
        assert_eq!((peaks(&summary), codes(&summary)), (PEAKS.to_vec(), vec!["no_timestamps"]));
    }
}

#[test]
fn one_gpu_after_another_leaves_only_their_sum_unknown() {
    let mut rows = rows();
    rows.sort_by_key(|row| row.contains(", 1, "));
    let summary = read(HEADER.to_owned() + &rows.concat());
    assert_eq!((summary.all_gpus_peak_bytes, codes(&summary)), (None, vec!["grouped_by_gpu"]));
    assert_eq!((summary.seconds, summary.gpus[1].peak_at_seconds), (Some(4.0), Some(3.0)));
}

#[test]
fn a_leak_needs_times() {
    let rows: String = (0..600).map(|tick| format!("{},{}\n", 1_772_619_300 + 10 * tick, 1000 + 10 * tick)).collect();
    assert!(read(format!("timestamp,memory.used\n{rows}")).gpus[0].leak.is_some());
    assert!(read(format!("x,memory.used\n{rows}")).gpus[0].leak.is_none());
}
