//! nvidia-smi's default table. The files in `tests/logs` have it at its full width.

use super::*;

const BORDER: &str = "+------------------------------+\n";

fn gpu(index: usize, memory: &str) -> String {
    format!(
        "|   {index}  Card X    On  | 00000000:0{index}:00.0 Off |          0 |\n\
         | N/A  52C  P0  210W / 400W | {memory} |  80%  Default |\n\
         |                     |                      |   Disabled |\n{BORDER}"
    )
}

fn table(second: usize, gpus: &str, processes: &str) -> String {
    format!(
        "Wed Mar  4 10:15:{second:02} 2026\n{BORDER}\
         | NVIDIA-SMI 570.10    Driver Version: 570.11    CUDA Version: 12.8 |\n\
         | GPU  Name  Persistence-M | Bus-Id  Disp.A | Volatile Uncorr. ECC |\n\
         | Fan  Temp  Perf  Pwr:Usage/Cap |  Memory-Usage | GPU-Util  Compute M. |\n\
         {gpus}\n{BORDER}| Processes: |\n|==========|\n{processes}{BORDER}"
    )
}

fn tables() -> Vec<String> {
    let gpus = |tick: usize| [0, 1].map(|index| gpu(index, &format!("{}MiB / 24564MiB", USED[tick][index]))).concat();
    (0..USED.len()).map(|tick| table(tick, &gpus(tick), "|  No running processes found |\n")).collect()
}

fn instance(gpu_instance: u32, mig: u32, used: u32) -> String {
    format!(
        "|  0  {gpu_instance}  0  {mig} | {used}MiB / 20096MiB | 42  0 |  3  0  2  0  0 |\n\
         |               | 9999MiB / 32767MiB |       |                |\n"
    )
}

#[test]
fn a_loop_gives_every_figure_and_no_warning() {
    let summary = read(tables().concat());
    assert_eq!((peaks(&summary), codes(&summary), verdict(&summary)), (PEAKS.to_vec(), vec![], Verdict::Pass));
    assert_eq!((summary.seconds, summary.sampling.samples), (Some(4.0), 5));
    assert_eq!(summary.all_gpus_peak_bytes, Some(Bytes::mib(6130 + 1710)));
    assert_eq!(summary.driver_version.as_deref(), Some("570.11"));
    let gpu = &summary.gpus[0];
    assert_eq!((gpu.name.as_deref(), gpu.total_bytes), (Some("Card X"), Some(Bytes::mib(24564))));
    assert_eq!((gpu.peak_at_seconds, gpu.min_free_bytes), (Some(2.0), None));
    assert_eq!((gpu.device_utilization_percent, gpu.device_power_watts), (Some(80.0), Some(210.0)));
    assert_eq!(gpu.device_peak_temperature_celsius, Some(52));
}

#[test]
fn a_job_s_own_output_changes_nothing() {
    let noise =
        "epoch, time, loss\n1, 9.5, 0.31\nERROR: a sample failed\n| a | 1 / 2 b |\nTrain:  50%|##  | 1/2 [00:09]";
    let each_line = |prefix: &str| tables().concat().lines().map(|line| format!("{prefix}{line}\n")).collect();
    let logs = [
        tables().join(noise),
        "a line of output\n".repeat(3000) + &tables().concat(),
        "name, memory.total [MiB], memory.free [MiB]\nCard X, 24564 MiB, 24000 MiB\n".to_owned() + &tables().concat(),
        tables().concat().replace("| N/A  52C", "step 7\n| N/A  52C"),
        tables().join("Every 1.0s: nvidia-smi      node7: Wed Mar  4 09:00:00 2026\nWed Mar  4 09:00:00 UTC 2026\n"),
        each_line("    "),
        tables().concat().replace(' ', "\u{a0}"),
        each_line("trainer-1  | "),
        each_line("\u{1b}[32m").replace('\n', "\u{1b}[0m\n"),
        tables().join("| step 5 / 100 | loss 0.3 | lr 0.1 |\n| 1 epoch | 12:00:01 PM | done |\n"),
    ];
    for log in logs {
        assert_same(&read(&log), &read(tables().concat()), &log);
    }
}

#[test]
fn a_table_beside_a_longer_csv_log_is_left_out() {
    let table = &tables()[0];
    assert_same(&read(format!("{table}{}{table}", clean())), &read(clean()), "a table above and below");
}

#[test]
fn processes_are_named_in_every_layout_and_the_card_gives_the_peak() {
    let lines = [
        "|  0  N/A  N/A   7   C   python train.py   490MiB |\n",
        "|  0   7   C+G   python train.py   490MiB |\n",
        "|  0.   7   python train.py   490MB |\n",
    ];
    for line in lines {
        let summary = read(table(0, &gpu(0, "2%  500MB / 24564MB"), line));
        assert_eq!((peaks(&summary), processes(&summary, 0)), (vec![500], vec![(7, "python train.py", 490)]), "{line}");
    }
    let on_windows = read(table(0, &gpu(0, "500MiB / 24564MiB"), "|  0  N/A  N/A  7  C+G  dwm.exe  N/A  |\n"));
    assert_eq!((verdict(&on_windows), processes(&on_windows, 0)), (Verdict::Pass, vec![]));
}

#[test]
fn mig_instances_stand_in_their_gpu_s_place() {
    let cards =
        [gpu(0, "N/A"), gpu(1, "900MiB / 24564MiB"), instance(1, 0, 6130), instance(2, 1, 70), instance(2, 2, 70)];
    let whole = table(0, &cards.concat(), "|  0  2  0  7  C  python  60MiB |\n");
    let summary = read(&whole);
    let labels: Vec<String> = summary.gpus.iter().map(|gpu| gpu.label()).collect();
    assert_eq!(labels, ["GPU 0 MIG 0", "GPU 0 MIG 1", "GPU 1"]);
    assert_eq!((peaks(&summary), verdict(&summary)), (vec![6130, 70, 900], Verdict::Pass));
    assert_eq!(processes(&summary, 1), [(7, "python", 60)]);

    let before_instances = &whole[..whole.find("|  0  1  0").unwrap()];
    assert_eq!(peaks(&read(whole.clone() + before_instances)), [6130, 70, 900]);
}

#[test]
fn interleaved_tables_go_to_their_hosts() {
    let line = |line: &str| format!("0: {line}\n1: {}\n", line.replace("6130", "7000"));
    let summary = read(tables().concat().lines().map(line).collect::<String>());
    assert_eq!((peaks(&summary), codes(&summary)), (vec![6130, 3300, 7000, 3300], vec![]));
    assert_eq!((summary.gpus[2].label(), summary.seconds), ("GPU 0 of task 1".into(), Some(4.0)));
}

#[test]
fn a_progress_bar_before_a_line_is_no_host() {
    let labelled = |label: &str| tables().concat().lines().map(|line| format!("{label}{line}\n")).collect::<String>();
    for label in ["", "0: "] {
        let log = labelled(label).replace("| N/A  52C", "\rTrain:  50%|##  | 1/2 [00:09]| N/A  52C");
        assert_same(&read(&log), &read(tables().concat()), &log);
    }
}

#[test]
fn what_a_loop_has_lost_lets_no_budget_pass() {
    let whole = tables().concat();
    let cases = [
        (whole.replace("905MiB / 24564MiB", "Not Supported"), "unknown_values"),
        (whole.replace("905MiB / 24564MiB", "9o5MiB / 24564MiB"), "unknown_values"),
        (whole.replace("905MiB / 24564MiB |", "905MiB / 24step 7\n564MiB |"), "skipped_rows"),
        (whole.replacen("|   1  Card X", "|   1  Cstep 7\nard X", 1), "skipped_rows"),
        (tables().join("Failed to initialize NVML: Unknown Error\n"), "skipped_rows"),
        (tables().join("[10:15] NVIDIA-SMI has failed because it couldn't communicate\n"), "skipped_rows"),
        (whole.replace("10:15:04", "11:15:04"), "sampling_gap"),
    ];
    for (log, code) in cases {
        let summary = read(&log);
        assert_eq!((peaks(&summary), codes(&summary)), (PEAKS.to_vec(), vec![code]), "{log}");
        assert_eq!(verdict(&summary), Verdict::Inconclusive, "{log}");
    }
}

#[test]
fn a_table_cut_anywhere_keeps_its_whole_gpus_and_is_incomplete() {
    let (before, last) = (tables()[..2].concat(), &tables()[2]);
    let end_of_peak = last.find("Default |").unwrap() + "Default |".len();
    for cut in last.find("570.10").unwrap()..last.len() - 1 {
        let summary = read(before.clone() + &last[..cut]);
        assert_eq!(peaks(&summary)[0], if cut < end_of_peak { 2210 } else { 6130 }, "cut at {cut}");
        assert_eq!((summary.complete, codes(&summary)), (false, vec!["incomplete"]), "cut at {cut}");
    }
}

#[test]
fn tables_without_their_processes_or_their_dates_are_read() {
    let tops: String = tables().iter().map(|table| &table[..table.find("| Processes").unwrap()]).collect();
    assert_same(&read(tops), &read(tables().concat()), "through head");
    let undated = read(tables().concat().replace("Wed Mar  4", ""));
    assert_eq!((peaks(&undated), codes(&undated)), (PEAKS.to_vec(), vec!["no_timestamps"]));
}

#[test]
fn what_follows_the_top_of_a_table_does_not_cut_it() {
    let table = &tables()[2];
    let top = &table[..table.find("| Processes").unwrap()];
    assert_same(&read(format!("```\n{top}```")), &read(table), "in Markdown");
}

#[test]
fn a_table_without_its_banner_still_counts() {
    let tables = tables();
    let headless = &tables[2][tables[2].find("| GPU  Name").unwrap()..];
    assert_eq!(peaks(&read(headless)), [6130, 1710]);
    assert_eq!(peaks(&read(headless.to_owned() + &tables[3])), PEAKS);
    let from_its_figures = &tables[2][tables[2].find("| N/A  52C").unwrap()..];
    assert_eq!(verdict(&read(from_its_figures.to_owned() + &tables[3])), Verdict::Inconclusive);
}

#[test]
fn a_job_s_output_inside_any_line_hides_no_peak_unnoticed() {
    let with_mig = |second, used| {
        let instances = [instance(1, 0, used), instance(2, 1, 3300)].concat();
        table(second, &format!("{}| MIG devices: |\n{instances}", gpu(0, "N/A")), "")
    };
    assert_eq!(verdict(&read(with_mig(0, 5))), Verdict::Pass);
    let of_gpus =
        ["| NVIDIA-SMI", "IA-SMI", "|   0  Card", "ard X", "0.0 Off", "| N/A  52C", "0W / ", "30MiB", "iB / 2"];
    let of_instances = ["IG devices", "|  0  1  0", "1  0  0 |", "30MiB", "iB / 2", "| 42"];
    let cases: [(&[String], &[&str]); 2] =
        [(&tables()[1..4], &of_gpus), (&[with_mig(1, 5), with_mig(2, 6130), with_mig(3, 5)], &of_instances)];
    for (tables, places) in cases {
        for output in ["step 7\n", "Loss: 7", "\rTrain:  50%|##  | 1/2 [00:09]"] {
            for place in places {
                let (before, after) = tables[1].split_at(tables[1].find(place).unwrap());
                let log = [&tables[0], before, output, after, &tables[2]].concat();
                let summary = read(&log);
                assert!(verdict(&summary) == Verdict::Inconclusive || peaks(&summary) == PEAKS, "{log}");
            }
        }
    }
}

#[test]
fn a_table_that_stops_short_in_a_loop_is_a_hole() {
    let mut tables = tables();
    let second_gpu = tables[3].find("|   1  Card").unwrap();
    tables[3].truncate(second_gpu);
    let summary = read(tables.concat());
    assert_eq!((codes(&summary), verdict(&summary)), (vec!["skipped_rows"], Verdict::Inconclusive));
}

#[test]
fn one_query_of_many_gpus_does_not_outweigh_a_loop() {
    let rows: String = (0..8).map(|index| format!("{index}, 1 MiB\n")).collect();
    assert_eq!(peaks(&read(format!("index, memory.used [MiB]\n{rows}{}", tables().concat()))), PEAKS);
}

#[test]
fn a_single_query_between_two_tables_is_read_but_passes_no_budget() {
    let summary = read(format!("{}index, memory.used [MiB]\n0, 700 MiB\n{}", tables()[0], tables()[2]));
    assert_eq!((peaks(&summary), verdict(&summary)), (vec![700], Verdict::Inconclusive));
}

#[test]
fn a_table_does_not_stand_in_for_a_csv_log_that_cannot_be_read() {
    assert_refused(&(tables().remove(0) + &rows().concat()), None, &["no header", "--columns"]);
}

#[test]
fn what_is_left_of_tables_is_refused_with_the_way_out() {
    assert_refused(&table(0, "", ""), None, &["no GPU's lines", "--query-gpu"]);
    let log = tables().concat();
    let through_grep: String = log.split_inclusive('\n').filter(|line| line.contains("MiB")).collect();
    assert_refused(&through_grep, None, &["no GPU's lines", "--query-gpu"]);
    let watched = format!("\u{1b}[4l\u{1b}[H\u{1b}[2J{}\u{1b}[12;48H6130", tables()[0]);
    assert_refused(&watched, None, &["`watch`", "nvidia-smi -l"]);
}
