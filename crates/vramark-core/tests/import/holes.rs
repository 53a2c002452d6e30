//! What a log has lost is reported, and lets no budget pass.

use super::*;

fn without_units() -> String {
    clean().replace(" MiB\n", "\n")
}

#[test]
fn a_whole_log_passes() {
    let summary = read(clean());
    assert_eq!((verdict(&summary), summary.complete, codes(&summary)), (Verdict::Pass, true, vec![]));
}

#[test]
fn each_hole_has_its_warning() {
    let error = "Failed to initialize NVML: Unknown Error\n".repeat(2);
    let cases = [
        (clean() + &error, "skipped_rows", "2 rows were skipped as unreadable, from line 12"),
        (clean().replace("905 MiB", "9x5 MiB"), "skipped_rows", "1 row was skipped"),
        (clean().replace("905 MiB", "90500 MiB"), "skipped_rows", "90500"),
        (clean().replace("2026/03/04 10:15:01.120", "#REF!"), "skipped_rows", "#REF!"),
        (clean() + "2026/03/04 10:15:05.120\n", "skipped_rows", "line 12"),
        (clean().replace('/', "-") + "2026-03-04 10:15\n", "skipped_rows", "line 12"),
        (clean().replace("905 MiB", "[N/A]"), "unknown_values", "GPU 1 has \"[N/A]\""),
        (clean().replace("905 MiB", "[GPU is lost]"), "gpu_lost", "Xid"),
        (clean().replace("905 MiB", "[Insufficient Permissions]"), "no_permission", "container"),
        (clean() + "2026/03/04 10:15:05.120, 0, Card X, 24564 MiB, 9", "incomplete", "cut short"),
        (without_units() + "2026/03/04 10:15:05.120, 1, Card X, 24564 MiB, 9", "incomplete", "cut short"),
        (without_units().trim_end().into(), "last_row_unsure", "add the line end"),
        (clean().replace("10:15:04", "11:15:04"), "sampling_gap", "1 h 00 min"),
    ];
    for (log, code, words) in cases {
        let summary = read(&log);
        assert_eq!((peaks(&summary), codes(&summary)), (PEAKS.to_vec(), vec![code]), "{log}");
        assert_eq!((verdict(&summary), summary.complete), (Verdict::Inconclusive, code != "incomplete"), "{log}");
        assert!(summary.warnings[0].message().contains(words), "{}", summary.warnings[0].message());
    }
}

#[test]
fn a_bare_last_number_is_whole_if_it_stood_still_or_no_digit_would_fit() {
    for last in ["910", "3000"] {
        let again =
            format!("2026/03/04 10:15:05.120, 0, Card X, 24564, 15\n2026/03/04 10:15:05.120, 1, Card X, 24564, {last}");
        assert_eq!(verdict(&read(without_units() + &again)), Verdict::Pass, "{last}");
    }
}

#[test]
fn a_cut_name_makes_no_new_gpu() {
    let summary = read("memory.used, uuid\n5, GPU-aaaa\n7, GPU-aaaa\n9, GPU-aa");
    assert_eq!((peaks(&summary), summary.complete), (vec![7], false));
}

#[test]
fn a_log_cut_anywhere_gives_the_figures_of_its_whole_rows() {
    let log = clean();
    let figures =
        |summary: &Summary| summary.gpus.iter().map(|gpu| (gpu.peak_bytes, gpu.end_bytes)).collect::<Vec<_>>();
    for cut in HEADER.len() + rows()[0].len()..log.len() {
        let last_end = log[..=cut].rfind('\n').unwrap();
        let summary = read(&log[..cut]);
        assert_eq!(figures(&summary), figures(&read(&log[..=last_end])), "cut at {cut}");
        assert_eq!(summary.complete, cut <= last_end + 1, "cut at {cut}");
    }
}

#[test]
fn words_that_stand_for_no_reading_are_only_mentioned() {
    let summary = read(clean() + "Epoch: 3\nall done\n");
    assert_eq!((codes(&summary), verdict(&summary)), (vec!["skipped_rows"], Verdict::Pass));
}

#[test]
fn a_log_without_any_figure_has_no_peak_and_says_why_once() {
    let cases = [
        ("index, power.draw\n0, 50 W\n", "no_gpu_figure"),
        ("index, memory.used\n0, [N/A]\n", "unknown_values"),
        ("gpu_uuid, pid, used_memory\nGPU-a, 7, [N/A]\n", "unknown_values"),
    ];
    for (log, code) in cases {
        let summary = read(log);
        let count =
            summary.warnings.iter().filter(|warning| matches!(warning.code(), "no_gpu_figure" | "unknown_values"));
        assert_eq!((summary.peak_bytes, verdict(&summary)), (None, Verdict::Inconclusive), "{log}");
        assert_eq!(count.map(Warning::code).collect::<Vec<_>>(), [code], "{log}");
    }
}
