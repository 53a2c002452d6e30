//! Long recordings. `crates/vramark-probe/tests/worlds` sets thinned ones against whole ones at random.

use std::io::Cursor;

use vramark_core::analysis::{GrowingRecording, analyse};
use vramark_core::input::{ReadError, Reader};
use vramark_core::recording::{Bench, Context, Entry, Exit, Newcomer, Owner, Record, Times};
use vramark_core::summary::Summary;
use vramark_core::{Nanos, Verdict};

use crate::script::{Script, bounds, codes, entry, ours};

const HOST_PIDS: u32 = 70_000;

/// It is thinned after every `step` records.
fn thinned(script: &Script, step: usize) -> GrowingRecording {
    let mut recording = GrowingRecording::new(script.header.clone());
    for records in script.records.chunks(step) {
        for record in records {
            recording.push(record.clone());
        }
        recording.thin();
    }
    assert!(recording.is_thinned());
    recording
}

fn read(bytes: &[u8]) -> Result<Summary, ReadError> {
    Ok(analyse(&mut Reader::new(Cursor::new(bytes)), None)?.summary)
}

fn json(summary: &Summary) -> String {
    serde_json::to_string_pretty(summary).unwrap()
}

/// Returns the summary.
fn assert_unchanged(script: Script, step: usize) -> Summary {
    let summary = read(&thinned(&script, step).text().bytes).unwrap();
    assert_eq!(json(&summary), json(&script.summary()));
    summary
}

fn newcomer(script: Script, pid: u32, in_use: &[u32]) -> Script {
    script.record(|_| Record::Newcomer(Newcomer { pid, in_use: in_use.to_vec(), ..Newcomer::default() }))
}

fn exit(script: Script, pid: u32) -> Script {
    script.record(|t| Record::Exit(Exit { pid, alive_at: t, dead_at: t }))
}

fn foreign(member: u32, size: u64) -> Entry {
    entry(HOST_PIDS + member, Owner::Foreign, size)
}

/// A minute of steps, with a spike in the tenth.
fn steps() -> Script {
    let mut script = Script::holding(1000);
    for step in 0..60 {
        let size = if step == 10 { 9000 } else { 2000 };
        script = script.enter(step, None, "step").holds(&[ours(size)]).holds(&[ours(1000)]).leave(step).wait(1000);
    }
    script
}

#[test]
fn eight_ranks_in_a_container_are_told_from_a_later_neighbour_only_at_the_end() {
    let members: Vec<u32> = (1..=8).collect();
    let mut script = Script::run();
    for gpu in 0..8 {
        script = newcomer(script.on_gpu(gpu).card(20), HOST_PIDS + members[gpu], &members);
        script = script.holds(&[foreign(members[gpu], 1000)]);
    }
    script = newcomer(script.wait(60_000).on_gpu(3), HOST_PIDS + 99, &members);
    for second in 0..100 {
        let own = if second == 20 { 7000 } else { 1000 };
        script = script.holds(&[foreign(4, own), foreign(99, 12_000)]).wait(1000);
    }
    for &member in &members {
        script = exit(script, member);
    }
    script = script.exit(0);
    for gpu in 0..8 {
        let staying = if gpu == 3 { vec![foreign(99, 12_000)] } else { Vec::new() };
        script = script.on_gpu(gpu).holds(&staying);
    }
    let summary = assert_unchanged(script.wait(11_000).end(), 7);
    assert_eq!(bounds(&summary.gpus[3]), (7000, 7000));
}

#[test]
fn a_view_that_proves_wrong_passes_no_budget() {
    // The member's number is in the lists by chance, which shows only when CUDA is asked.
    let mut script = newcomer(steps().budget(20_000), HOST_PIDS + 1, &[1]).holds(&[ours(1000), foreign(1, 500)]);
    script = script.record(|_| Record::Context(Context { pid: 1, among: vec![HOST_PIDS + 1] }));
    let summary = thinned(&script.stop().end(), 7).analyse().summary;
    assert!(codes(&summary.warnings).contains(&"thinned_in_error"));
    assert_eq!(summary.budget.unwrap().verdict, Verdict::Inconclusive);
}

#[test]
fn processes_that_come_and_go_do_not_pile_up() {
    let size_after = |processes: u32| {
        let mut script = Script::run();
        for pid in 0..processes {
            let size = if pid == 5 { 9000 } else { 1000 };
            script = newcomer(script, pid, &[pid]).holds(&[entry(pid, Owner::Tree, size)]).wait(200);
            script = exit(script, pid).holds(&[]);
        }
        let mut recording = thinned(&script.exit(0).end(), 3000);
        let summary = recording.analyse().summary;
        assert_eq!((bounds(&summary.gpus[0]), codes(&summary.warnings)), ((9000, 9000), vec![]));
        recording.text().bytes.len()
    };
    assert!(size_after(20_000) < 2 * size_after(2000));
}

#[test]
fn a_benchmark_keeps_every_time() {
    let script = Script::holding(1000).record(|_| Record::Bench(Box::<Bench>::default()));
    let script = (1..50).fold(script, |script, ms| {
        script
            .record(|_| Record::Times(Times { ns: vec![Nanos::millis(ms)], ..Default::default() }))
            .holds(&[ours(1000)])
            .wait(1000)
    });
    assert_eq!(assert_unchanged(script.exit(0).end(), 7).benchmark.unwrap().runs, 49);
}

#[test]
fn in_a_stream_the_last_checkpoint_stands_for_all_before_it() {
    let script = steps().exit(0).end();
    let mut recording = GrowingRecording::new(script.header.clone());
    let mut stream = recording.text().bytes;
    for records in script.records.chunks(50) {
        for record in records {
            recording.push(record.clone());
        }
        recording.thin();
        stream.extend(recording.text_without_header().bytes);
    }
    assert_eq!(json(&read(&stream).unwrap()), json(&script.summary()));
}

#[test]
fn a_checkpoint_that_is_cut_or_damaged_gives_no_figure() {
    let text = String::from_utf8(thinned(&steps().exit(0).end(), 50).text().bytes).unwrap();
    let cut = read(&text.as_bytes()[..text.find("drafts").unwrap()]).unwrap();
    assert_eq!((cut.complete, cut.peak_bytes), (false, None));
    for (sound, damaged) in [("\"drafts\":[", "\"drafts\":"), ("\"parent\":null", "\"parent\":7")] {
        assert!(matches!(read(text.replacen(sound, damaged, 1).as_bytes()), Err(ReadError::Checkpoint)), "{damaged}");
    }
}

#[test]
fn a_leak_and_the_failure_that_it_ends_in_are_found() {
    let mut script = Script::holding(1000).enter(1, None, "train");
    for step in 0..7000 {
        script = script.holds(&[ours(2000 + 3 * step)]).holds(&[ours(1000 + 3 * step)]).wait(80_000);
    }
    let script = script.holds(&[ours(23_900)]).wait(3000).holds(&[ours(1000)]).wait(3000).exit(1).end();
    let thinned = thinned(&script, 1000).analyse().summary.gpus.remove(0);
    let whole = script.summary().gpus.remove(0);
    assert_eq!(thinned.out_of_memory.as_ref().unwrap().phase.as_deref(), Some("train"));
    assert_eq!(thinned.out_of_memory, whole.out_of_memory);
    let ratio = thinned.leak.unwrap().bytes_per_second / whole.leak.unwrap().bytes_per_second;
    assert!((0.99..1.01).contains(&ratio), "{ratio}");
}
