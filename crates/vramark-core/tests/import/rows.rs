//! How rows become GPUs, ticks, processes and hosts.

use super::*;

fn without_index() -> String {
    clean().replace("index", "x")
}

fn labels(summary: &Summary) -> Vec<String> {
    summary.gpus.iter().map(|gpu| gpu.label()).collect()
}

#[test]
fn a_card_has_its_sensors_and_its_least_free_memory() {
    let header =
        "time, driver_version, memory.total, memory.reserved, memory.used, util, power.draw, temperature.gpu\n";
    let summary =
        read(format!("{header}0, 570.1, 8192, 300, 5, 0 %, 20 W, 30\n1, 570.1, 8192, 300, 7000, 90 %, 250.5 W, 71\n"));
    let gpu = &summary.gpus[0];
    assert_eq!((summary.driver_version.as_deref(), gpu.min_free_bytes), (Some("570.1"), Some(Bytes::mib(892))));
    assert_eq!((gpu.device_utilization_percent, gpu.device_power_watts), (Some(90.0), Some(250.5)));
    assert_eq!(gpu.device_peak_temperature_celsius, Some(71));
    assert_eq!(read(clean()).gpus[0].min_free_bytes, None);
}

#[test]
fn used_memory_is_derived_from_free_memory() {
    let summary = read("time, memory.total, memory.free\n0, 8192, 8000\n1, 8192, 192\n");
    assert_eq!((peaks(&summary), codes(&summary)), (vec![8000], vec!["derived_memory"]));
}

#[test]
fn the_sum_over_gpus_is_one_that_a_tick_had() {
    let summary = read("index,memory.used\n0,100\n1,900\n0,900\n1,100\n");
    assert_eq!(summary.all_gpus_peak_bytes, Some(Bytes::mib(1000)));
}

#[test]
fn gpus_are_told_apart_without_an_index() {
    for field in ["uuid", "pci.bus_id", "serial", "name", "hostname"] {
        assert_eq!(peaks(&read(format!("{field}, memory.used\na, 1\nb, 5\nb, 7\na, 2\n"))), [2, 7], "{field}");
    }
}

#[test]
fn rows_that_come_in_bursts_are_gpus() {
    let by_time = read(without_index());
    assert_eq!((peaks(&by_time), codes(&by_time)), (PEAKS.to_vec(), vec!["no_gpu_column"]));
    assert_eq!(peaks(&read("memory.used\n1\n5\nmemory.used\n2\n7\nmemory.used\n1\n1\n")), [2, 7]);
}

#[test]
fn a_burst_that_lacks_a_row_is_not_given_to_the_wrong_gpu() {
    let summary = read(without_index().replace(&rows()[6], ""));
    assert_eq!((peaks(&summary), verdict(&summary)), (vec![6130, 1710], Verdict::Inconclusive));
}

#[test]
fn processes_are_added_up_in_each_tick_and_named() {
    let log =
        "pid, process_name, used_gpu_memory [MiB]\n7, ./solver, 400\n8, a, b, 1000\n7, ./solver, 1500\n8, a, b, 200\n";
    let summary = read(log);
    assert_eq!((peaks(&summary), summary.gpus[0].device_peak_bytes), (vec![1700], None));
    assert_eq!(processes(&summary, 0), [(7, "./solver", 1500), (8, "a, b", 1000)]);
    assert_eq!(codes(&summary), ["no_timestamps", "ticks_guessed", "no_gpu_column"]);
}

#[test]
fn name_is_a_process_s_in_a_log_of_processes() {
    let summary = try_read("7, ./solver, 6000 MiB\n8, python, 6000 MiB\n", Some("pid,name,used_memory")).unwrap();
    assert_eq!((peaks(&summary), summary.gpus[0].name.as_deref()), (vec![12000], None));
    assert_eq!(processes(&summary, 0), [(7, "./solver", 6000), (8, "python", 6000)]);

    let without_pids = try_read("./solver, 6000 MiB\npython, 6000 MiB\n", Some("name,used_memory")).unwrap();
    assert_eq!(peaks(&without_pids), [12000]);
    assert_eq!(read("index, name, used_memory\n0, Card X, 5\n").gpus[0].name.as_deref(), Some("Card X"));
}

#[test]
fn a_gpu_whose_processes_have_left_holds_nothing() {
    let summary = read("time, gpu_uuid, pid, used_memory\n0, A, 7, 900\n1, B, 8, 500\n2, B, 8, 600\n");
    assert_eq!((summary.all_gpus_peak_bytes, summary.gpus[0].end_bytes), (Some(Bytes::mib(900)), Some(Bytes::ZERO)));
}

#[test]
fn labelled_hosts_keep_their_gpus_apart() {
    for (first, second, hosts) in [(" 0", "10", ["task 0", "task 10"]), ("a-1", "b.lan", ["a-1", "b.lan"])] {
        let line = |line: &str| format!("{first}: {line}\n{second}: {}\n", line.replace("6130", "7000"));
        let summary = read(clean().lines().map(line).collect::<String>());
        assert_eq!(labels(&summary)[..2], [format!("GPU 0 of {}", hosts[0]), format!("GPU 1 of {}", hosts[0])]);
        assert_eq!((peaks(&summary), codes(&summary)), (vec![6130, 3300, 7000, 3300], vec![]));
        assert_eq!(summary.all_gpus_peak_bytes, Some(Bytes::mib(6130 + 7000 + 2 * 1710)));
    }
}

#[test]
fn a_single_host_is_not_named() {
    let labelled: String = clean().lines().map(|line| format!("0: {line}\n")).collect();
    assert_same(&read(labelled), &read(clean()), "one label");
}

#[test]
fn each_host_has_its_own_bursts_and_lists() {
    let bursts: String = without_index().lines().map(|line| format!("a: {line}\nb: {line}\n")).collect();
    assert_eq!(peaks(&read(bursts)), [PEAKS, PEAKS].concat());

    // Host a begins its second list in the middle of host b's first.
    let lists = "a: pid, used_memory\na: 7, 100\nb: 7, 500\na: 7, 200\nb: 8, 600\nb: 7, 1\n";
    assert_eq!(peaks(&read(lists)), [200, 1100]);
}

#[test]
fn a_host_whose_clock_lags_sets_no_clock_back() {
    let lagging = |line: &str| format!("a: {line}\nb: {}\n", line.replace("10:15:", "10:14:"));
    let summary = read(clean().lines().map(lagging).collect::<String>());
    assert_eq!((peaks(&summary), codes(&summary)), ([PEAKS, PEAKS].concat(), vec!["grouped_by_gpu"]));
}

#[test]
fn one_host_s_silence_is_a_gap() {
    let row = |host: &str, second: u32| format!("{host}: {second}, 0, 5\n");
    let tick = |second| if (5..40).contains(&second) { row("a", second) } else { row("a", second) + &row("b", second) };
    let summary = read(format!("time, index, memory.used\n{}", (0..45).map(tick).collect::<String>()));
    assert_eq!((codes(&summary), verdict(&summary)), (vec!["sampling_gap"], Verdict::Inconclusive));
}
