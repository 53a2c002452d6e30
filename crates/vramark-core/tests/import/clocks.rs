//! What a log's times add to a page: its own clock at the peak, and its gaps.

use vramark_core::analysis::{Analysis, Series};

use super::*;

#[test]
fn the_peak_has_the_time_that_the_log_gives_it() {
    let cases = [
        ("2026/03/04 10:15:0T.120", Some("2026-03-04 10:15:02")),
        ("2026-03-04T10:15:0T+01:00", Some("2026-03-04 10:15:02")),
        ("03/04/2026 10:15:0T PM", Some("03/04/2026 22:15:02")),
        ("Mar 4 10:15:0T", Some("04 Mar 10:15:02")),
        ("10:15:0T", Some("10:15:02")),
        ("177261930T", Some("2026-03-04 10:15:02 UTC")),
        ("T.0", None),
    ];
    for (time, expected) in cases {
        let (before, after) = time.rsplit_once('T').unwrap();
        let summary = read(HEADER.to_owned() + &rows_at(|tick| format!("{before}{tick}{after}")).concat());
        assert_eq!(summary.gpus[0].peak_at_clock.as_deref(), expected, "{time}");
    }
    let set_back = rows_at(|tick| format!("2026/10/25 0{}:00:0{tick}.000", if tick < 2 { 3 } else { 2 }));
    assert_eq!(
        read(HEADER.to_owned() + &set_back.concat()).gpus[0].peak_at_clock.as_deref(),
        Some("2026-10-25 02:00:02")
    );
}

/// A mark for each hour: `#` where its middle is known.
fn known_hours(series: &Series) -> String {
    series.ranges(50).chunks(5).map(|hour| if hour[2].is_some() { '#' } else { '.' }).collect()
}

#[test]
fn hours_without_rows_and_without_figures_are_gaps() {
    let mut log = "timestamp, index, memory.used [MiB], utilization.gpu [%]\n".to_owned();
    for minute in (0..600).filter(|minute| ![2, 5, 6].contains(&(minute / 60))) {
        let (hour, time) = (minute / 60, format!("2026/03/04 {:02}:{:02}:00.000", minute / 60, minute % 60));
        log += &format!(
            "{time}, 0, {}, {}\n",
            if hour == 3 { "[N/A]" } else { "900" },
            if hour == 8 { "[N/A]" } else { "50" }
        );
        if hour < 8 {
            log += &format!("{time}, 1, 700, 50\n");
        }
    }
    let Analysis { timelines, summary, .. } =
        analyse(&mut Log::open(Cursor::new(log), None, None).unwrap(), None).unwrap();
    let drawn = [&timelines[0].held, &timelines[0].busy, &timelines[1].held].map(known_hours);
    assert_eq!(drawn, ["##..#..###", "##.##..#.#", "##.##..#.."]);
    assert!(summary.warnings.iter().any(|warning| warning.message().contains("2 h 01 min from 2026-03-04 04:59:00")));
}
