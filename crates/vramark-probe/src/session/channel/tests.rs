use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use vramark_core::recording::{BlockPeaks, BlockPeaksOnGpu, Caller, Kept, KeptAtEdges, Record, Torch};
use vramark_core::{Bounds, Bytes, Nanos};

use super::Writer;
use super::folder::{Folder, MAX_BACKLOG_BYTES, PREFIX, SEGMENT_BYTES};
use super::inbox::{Inbox, MAX_OPEN_BLOCKS, OpenBlocks};
use super::message::{Dated, Enter, Leave, Message, SegmentCodec};
use super::segments::{MAX_SILENCE, Segments};

const WHENEVER: Nanos = Nanos(u64::MAX);

fn shared_file_of(inbox: &Inbox) -> PathBuf {
    inbox.address().splitn(3, ':').nth(2).unwrap().into()
}

fn folder_of(inbox: &Inbox) -> Folder {
    Folder(shared_file_of(inbox).parent().unwrap().into())
}

fn close(inbox: Inbox) -> Vec<Record> {
    let mut records = Vec::new();
    inbox.close(&mut |record| records.push(record));
    records
}

fn names(records: &[Record]) -> Vec<&str> {
    let mut names = Vec::new();
    for record in records {
        if let Record::Enter { name, .. } = record {
            names.push(name.as_str());
        }
    }
    names
}

fn peaks_on(gpus: std::ops::Range<u64>) -> BlockPeaks {
    let on_gpu = |gpu| BlockPeaksOnGpu {
        uuid: Some(format!("GPU-{gpu:036}")),
        own: Some(Bounds { at_least: Bytes(gpu << 30), at_most: Bytes(gpu << 31) }),
        card: Some(Bytes(80 << 30)),
        kept: (gpu == 1).then_some(KeptAtEdges {
            start: Kept { bytes: Bytes(1 << 30), cache: None },
            end: Kept { bytes: Bytes(2 << 30), cache: Some(Bytes(3 << 30)) },
        }),
    };
    BlockPeaks { gpus: gpus.map(on_gpu).collect(), torch: None }
}

fn call(writer: &Writer, id: u64, name: &str) {
    writer.enter(id, None, name.into(), Nanos::ZERO);
    writer.leave(id, Nanos(1), false, peaks_on(0..8));
}

fn enter(id: u64, unix_ns: u64) -> Message {
    let caller = Caller { pid: 1, place: None };
    Message::Enter(Enter { id, parent: None, name: "step".into(), caller, unix_ns: Nanos(unix_ns) })
}

fn leave(id: u64, found: BlockPeaks) -> Message {
    Message::Leave(Leave { id, ns: Nanos(5), out_of_memory: id == 1, found: Box::new(found) })
}

fn line_at(at: u64) -> Vec<u8> {
    SegmentCodec::default().encode(&Dated { at: Nanos(at), message: enter(at, at) })
}

fn dates(messages: Vec<Dated>) -> Vec<u64> {
    messages.iter().map(|dated| dated.at.0).collect()
}

#[test]
fn a_segment_keeps_every_figure_and_names_the_same_gpus_once() {
    let torch = Torch {
        allocated_peak_bytes: Bytes(1),
        allocated_peak_at_most_bytes: None,
        reserved_peak_bytes: Bytes(2),
        reserved_peak_at_most_bytes: Some(Bytes(3)),
    };
    let unknown = BlockPeaks { gpus: vec![BlockPeaksOnGpu::default()], torch: Some(torch) };
    let mut writing = SegmentCodec::default();
    let mut reading = SegmentCodec::default();
    let mut have_uuids = Vec::new();
    for (id, found) in (0..).zip([peaks_on(0..8), peaks_on(0..8), peaks_on(1..9), unknown, peaks_on(0..0)]) {
        let dated = Dated { at: Nanos(id), message: leave(id, found) };
        let line = writing.encode(&dated);
        assert_eq!(reading.decode(&line), Some(dated));
        have_uuids.push(String::from_utf8(line).unwrap().contains("uuids"));
    }
    assert_eq!(have_uuids, [true, false, true, true, true]);
}

#[test]
fn a_channel_is_in_use_from_its_first_block_on() {
    let inbox = Inbox::new().unwrap();
    let writer = Writer::at(&inbox.address()).unwrap();
    assert!(!inbox.is_in_use());
    writer.enter(1, None, "step".into(), Nanos::ZERO);
    assert!(inbox.is_in_use());
}

#[test]
fn the_folder_stays_small_and_the_calls_of_sixteen_writers_stay_in_order() {
    let mut inbox = Inbox::new().unwrap();
    let folder = folder_of(&inbox);
    let writers: Vec<_> = (0..16).map(|_| Writer::at(&inbox.address()).unwrap()).collect();
    let mut records = Vec::new();
    let sent: Vec<_> = (0..1600).map(|id| format!("{id:01000}")).collect();
    for (id, name) in sent.iter().enumerate() {
        // Two writers' messages have an order only if the clock ticks between them.
        let before = std::time::SystemTime::now();
        while before.elapsed().is_ok_and(|time| time.as_micros() < 1) {}
        call(&writers[id % 16], id as u64, name);
        if id % 50 == 0 {
            assert!(folder.backlog_bytes() < 1 << 20);
            inbox.drain(&mut |record| records.push(record));
        }
    }
    records.extend(close(inbox));
    assert_eq!(names(&records), sent);
    assert_eq!(records.len(), 2 * sent.len());
    assert!(!folder.0.exists());
}

#[test]
fn no_message_is_lost_or_counted_twice_when_segments_are_taken_from_under_their_writer() {
    let inbox = Inbox::new().unwrap();
    let folder = folder_of(&inbox);
    let writer = Writer::at(&inbox.address()).unwrap();
    let sent: Vec<_> = (0..1000).map(|id| id.to_string()).collect();
    let mut segments = Segments::default();
    let mut blocks = OpenBlocks::default();
    let mut records = Vec::new();
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| (0..).zip(&sent).for_each(|(id, name)| call(&writer, id, name)));
        let mut now = Nanos::ZERO;
        let mut is_last = false;
        while !is_last {
            is_last = writing.is_finished();
            // By this clock, a segment that has not grown since the last call is finished.
            now = now + MAX_SILENCE;
            let until = if is_last { WHENEVER } else { crate::clock::unix_time().unwrap() };
            let messages = segments.take(&folder, now, until);
            records.extend(messages.into_iter().filter_map(|dated| blocks.record(dated.message)));
        }
    });
    assert!(writer.is_open());
    assert_eq!(names(&records), sent);
    assert_eq!(records.len(), 2 * sent.len());
}

#[test]
fn a_message_from_during_a_read_waits_once_for_those_before_it() {
    let inbox = Inbox::new().unwrap();
    let folder = folder_of(&inbox);
    let mut segments = Segments::default();
    fs::write(folder.segment("a"), [line_at(10), line_at(40), line_at(9000)].concat()).unwrap();
    assert_eq!(dates(segments.take(&folder, Nanos::ZERO, Nanos(20))), [10]);
    fs::write(folder.segment("b"), line_at(30)).unwrap();
    assert_eq!(dates(segments.take(&folder, Nanos::ZERO, Nanos(50))), [30, 40, 9000]);
}

#[test]
fn a_segment_goes_when_it_is_silent_or_cut_short_and_unknown_lines_are_skipped() {
    let inbox = Inbox::new().unwrap();
    let folder = folder_of(&inbox);
    let mut segments = Segments::default();
    fs::write(folder.segment("silent"), [b"[1,{\"new\":{}}]\n\0junk\n".to_vec(), line_at(2)].concat()).unwrap();
    fs::write(folder.segment("cut"), [&line_at(3), line_at(4).trim_ascii_end()].concat()).unwrap();
    assert_eq!(dates(segments.take(&folder, Nanos::ZERO, WHENEVER)), [2, 3]);
    assert_eq!(folder.segments(), [folder.segment("silent")]);
    assert!(segments.take(&folder, MAX_SILENCE, WHENEVER).is_empty());
    assert_eq!((folder.backlog_bytes(), segments.has_failed), (0, false));
}

#[test]
fn a_repeated_message_counts_once_and_a_reused_pid_counts_again() {
    let mut blocks = OpenBlocks::default();
    let left = || leave(7, BlockPeaks::default());
    let counted = [enter(7, 1), enter(7, 1), enter(7, 2), left(), left()].map(|each| blocks.record(each).is_some());
    assert_eq!(counted, [true, false, true, true, false]);
}

#[test]
fn blocks_that_never_end_are_kept_up_to_a_limit() {
    let mut blocks = OpenBlocks::default();
    let counted = (0..MAX_OPEN_BLOCKS as u64 + 5).filter_map(|id| blocks.record(enter(id, 1))).count();
    assert_eq!((counted, blocks.has_dropped_some), (MAX_OPEN_BLOCKS, true));
}

#[test]
fn writers_give_up_on_a_reader_that_is_far_behind() {
    let inbox = Inbox::new().unwrap();
    let writers = [(); 2].map(|()| Writer::at(&inbox.address()).unwrap());
    let name = "x".repeat(20_000);
    for id in 0..1000 {
        call(&writers[id as usize % 2], id, &name);
    }
    assert!(!writers.iter().any(Writer::is_open));
    assert!((MAX_BACKLOG_BYTES..MAX_BACKLOG_BYTES + 4 * SEGMENT_BYTES).contains(&folder_of(&inbox).backlog_bytes()));
    let records = close(inbox);
    assert!(names(&records).len() > 300);
    assert!(matches!(records.last(), Some(Record::PhasesLost { detail }) if detail.contains("8 MiB")));
}

#[test]
fn a_writer_removes_the_folder_of_a_dead_reader_and_no_other() {
    let around = tempfile::tempdir().unwrap();
    for (name, stays) in [(format!("{PREFIX}dead"), false), ("data".into(), true)] {
        let folder = Folder(around.path().join(name));
        fs::create_dir(&folder.0).unwrap();
        File::create(folder.lock_file()).unwrap();
        File::create(folder.shared_file()).unwrap();
        call(&Writer::at(&format!("2:1:{}", folder.shared_file().display())).unwrap(), 1, "step");
        assert_eq!(folder.0.exists(), stays);
    }
}

#[test]
fn a_reader_of_version_1_gets_lines_of_version_1() {
    let file = tempfile::NamedTempFile::new().unwrap();
    call(&Writer::at(&format!("1:1:{}", file.path().display())).unwrap(), 1, "step");
    let text = fs::read_to_string(file.path()).unwrap();
    let lines: Vec<serde_json::Value> = text.split_whitespace().map(|line| line.parse().unwrap()).collect();
    assert_eq!([&lines[0]["version"], &lines[1]["version"]], [1, 1]);
    assert_eq!([&lines[0]["type"], &lines[0]["name"], &lines[1]["type"]], ["enter", "step", "leave"]);
    assert_eq!(lines[1]["found"], serde_json::to_value(peaks_on(0..8)).unwrap());
}

#[test]
fn a_writer_of_version_1_is_read_wherever_a_read_ends() {
    const CALL: &str = r#"
{"version":1,"type":"enter","id":7,"parent":null,"name":"old","caller":{"pid":1,"place":null},"unix_ns":0}

{"version":1,"type":"leave","id":7,"ns":5,"out_of_memory":false,"found":{"gpus":[],"torch":null}}
"#;
    let mut inbox = Inbox::new().unwrap();
    let mut file = File::options().append(true).open(shared_file_of(&inbox)).unwrap();
    let mut records = Vec::new();
    for part in CALL.repeat(500).as_bytes().chunks(1001) {
        file.write_all(part).unwrap();
        inbox.drain(&mut |record| records.push(record));
    }
    drop(file);
    records.extend(close(inbox));
    assert_eq!((names(&records), records.len()), (vec!["old"; 500], 1000));
}
