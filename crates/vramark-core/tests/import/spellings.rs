//! One log, as people and spreadsheets save it.

use super::*;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// The clean log with semicolons, and each size written by `spell`.
fn with_sizes(spell: impl Fn(u64) -> String) -> String {
    let cell = |cell: &str| cell.strip_suffix(" MiB").map_or(cell.into(), |size| spell(size.parse().unwrap()));
    clean().lines().map(|line| line.split(", ").map(cell).collect::<Vec<_>>().join(";") + "\n").collect()
}

fn grouped(size: u64, mark: &str) -> String {
    if size < 1000 { size.to_string() } else { format!("{}{mark}{:03}", size / 1000, size % 1000) }
}

#[test]
fn bytes_are_read_by_their_mark_and_zeros_are_padding() {
    let marked = format!("\u{feff}{}", clean());
    let legacy =
        with_sizes(|size| grouped(size, "~")).bytes().map(|byte| if byte == b'~' { 0xa0 } else { byte }).collect();
    let cases = [
        ("UTF-8 with a mark", marked.clone().into_bytes()),
        ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16 without a mark", utf16(&clean(), u16::to_le_bytes)),
        (
            "appended as UTF-16",
            [HEADER.into(), utf16(&format!("\u{feff}{}", rows().concat()), u16::to_le_bytes)].concat(),
        ),
        ("a title in Windows-1252", [b"Messung f\xfcr M\xe4rz\n", clean().as_bytes()].concat()),
        ("no-break spaces in Windows-1252", legacy),
        ("zeros after a crash", (clean() + &"\0".repeat(5 << 20)).into_bytes()),
    ];
    for (case, log) in cases {
        assert_same(&read(log), &read(clean()), case);
    }
}

#[test]
fn a_row_with_bad_bytes_is_skipped_with_the_remedy() {
    let summary = read([clean().as_bytes(), b"2026/03/04 10:15:05.120, 0, Card X, 24564 MiB, \x96\n"].concat());
    assert!(summary.warnings[0].message().contains("line 12") && summary.warnings[0].message().contains("as UTF-8"));
    assert_eq!(verdict(&summary), Verdict::Inconclusive);
}

#[test]
fn a_resaved_log_reads_like_a_clean_one() {
    let each_line = |change: fn(&str) -> String| clean().lines().map(|line| change(line) + "\n").collect::<String>();
    let rows = rows();
    let mut logs = vec![
        clean().replace('\n', "\r"),
        clean().replace('\n', "\r\n"),
        clean().trim_end().into(),
        format!("sep=;\n{}", clean().replace(", ", ";")),
        each_line(|line| format!("\"{}\"", line.replace(", ", "\", \""))),
        each_line(|line| format!("\"{line}\"")),
        each_line(|line| format!("{line},")),
        each_line(|line| format!("| {} |", line.replace(", ", " | "))),
        format!("Time,GPU,GPU Name,Total Memory (MB),gpu_mem_used_mib\n{}", rows.concat()),
        clean().replace("memory.used [MiB]", "Memory Used (Dedicated) [MB]"),
        [&rows[0], HEADER, &rows[1..].concat()].concat(),
        format!("{HEADER}{}x, {HEADER}x, {}", rows[..4].concat(), rows[4..].join("x, ")),
        clean() + "# a comment\nTotal,,,,20112\n",
        clean().replace("6130", "6,130").replace("24564", "24,564"),
        clean().replace("6130 MiB", "\"6,130 MiB\""),
        with_sizes(|size| format!("{size},000")),
        with_sizes(|size| format!("{} GiB", size as f64 / 1024.0).replace('.', ",")),
    ];
    logs.extend([",", ";", "\t", " | ", "   "].map(|separator| clean().replace(", ", separator)));
    logs.extend([",", ".", "'", "\u{a0}"].map(|mark| with_sizes(|size| grouped(size, mark))));
    for log in logs {
        assert_same(&read(&log), &read(clean()), &log);
    }
}

#[test]
fn what_a_shell_prints_around_the_rows_is_no_hole() {
    let echo = "C:\\>nvidia-smi --query-gpu=index,memory.total,memory.free,memory.used --format=csv\n";
    let echoed = [500, 3000].map(|used| format!("{echo}memory.total, memory.free, memory.used\n8192, 10, {used}\n"));
    let summary = read(echoed.concat());
    assert_eq!((peaks(&summary), codes(&summary)), (vec![3000], vec!["no_timestamps"]));

    let dated = rows().join("----\nWed Mar  4 10:15:00 UTC 2026\n2026-03-04 10:15:00\n");
    let summary = try_read(dated, Some("timestamp,index,name,memory.total,memory.used")).unwrap();
    assert_same(&summary, &read(clean()), "dates between rows");
}

#[test]
fn what_is_ambiguous_is_refused_with_the_way_out() {
    let bare = rows().concat();
    let cases = [
        (bare.as_str(), None, "no header"),
        (&bare, Some("timestamp,memory.used"), "line 1 has 5 fields"),
        (&bare, Some("timestamp,index,memory.used,x,y"), "\"Card X\""),
        (&bare, Some("timestamp,memory.usd"), "names no memory.used"),
        ("memory.used, memory.used\n1, 2\n", None, "several columns"),
        ("memory.used\n5.99\n", None, "has no unit"),
        ("memory.used\n6427770880\n", None, "has no unit"),
        ("memory.used [MiB]\n12.000\n", None, "decimals or for thousands"),
    ];
    for (log, columns, cause) in cases {
        assert_refused(log, columns, &[cause, "--columns"]);
    }
}

#[test]
fn a_header_wins_over_columns_that_contradict_it() {
    let summary = try_read(clean(), Some("timestamp,index,name,memory.used,memory.total")).unwrap();
    assert_eq!((peaks(&summary), codes(&summary)), (PEAKS.to_vec(), vec!["columns_ignored"]));
}

#[test]
fn what_is_empty_or_past_a_limit_is_refused() {
    let numbered = |header: &str, count: u32| (1..=count).fold(header.to_owned(), |log, n| log + &format!("{n},1\n"));
    assert_refused(HEADER, None, &["no rows"]);
    assert_refused("# gpu    pwr  gtemp\n    0     43     48\n", None, &["dmon", "--query-gpu"]);
    assert_refused(&(clean() + &"x".repeat(5 << 20)), None, &["line 12", "4 MiB"]);
    assert_refused(&(clean() + &"x,".repeat(5000)), None, &["4096 columns"]);
    assert_refused(&numbered("index,memory.used\n", 1025), None, &["1024 GPUs"]);
    assert_refused(&numbered("pid,used_memory\n", 50_001), None, &["50000 processes"]);
    assert_refused(&format!("time,process_name,used_memory\n{}", "0,python,1\n".repeat(50_001)), None, &["50000"]);
}
