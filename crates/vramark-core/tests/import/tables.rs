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
        each_line("trainer-1  | "),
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
fn what_a_loop_has_lost_lets_no_budget_pass() {
    let whole = tables().concat();
    let cases = [
        (whole.replace("905MiB / 24564MiB", "Not Supported"), "unknown_values"),
        (whole.replace("905MiB / 24564MiB", "9o5MiB / 24564MiB"), "unknown_values"),
        (whole.replace("905MiB / 24564MiB |", "905MiB / 24step 7\n564MiB |"), "skipped_rows"),
        (whole.replacen("|   1  Card X", "|   1  Cstep 7\nard X", 1), "skipped_rows"),
        (tables().join("Failed to initialize NVML: Unknown Error\n"), "skipped_rows"),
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
fn a_table_without_a_gpu_is_refused() {
    assert_refused(&table(0, "", ""), None, &["no GPU's lines", "--query-gpu"]);
}
