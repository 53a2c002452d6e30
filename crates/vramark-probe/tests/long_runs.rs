//! Eight GPUs that change at every reading, with 30 blocks a second, kept and written as a session does it. The clock is made up.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use vramark_core::analysis::analyse;
use vramark_core::input::Reader;
use vramark_core::recording::{
    BlockPeaks, BlockPeaksOnGpu, Caller, Entry, Exit, Header, Identity, Kind, Newcomer, Owner, ProcessList, Record,
    Stop,
};
use vramark_core::report::{build, render};
use vramark_core::summary::Summary;
use vramark_core::{Bounds, Bytes, Nanos};
use vramark_probe::output::{self, Opened};
use vramark_probe::session::{RecordingBuffer, RecordingFile};

const GPUS: usize = 8;
const START: Nanos = Nanos::secs(1);
const BLOCK: Nanos = Nanos(1_000_000_000 / 30);
const LIST_PERIOD: Nanos = Nanos::millis(200);
const UPKEEP_PERIOD: Nanos = Nanos::millis(100);
const DRIVER: Bytes = Bytes::mib(20);
const SPIKE: Bytes = Bytes::mib(70_000);

struct Run {
    recording: RecordingBuffer,
    files: Vec<RecordingFile>,
    /// In a container, the lists have the host's PIDs.
    owner: Owner,
    rng: fastrand::Rng,
    now: Nanos,
    held: [Bytes; GPUS],
    blocks: u64,
    lists: u64,
    upkeeps: u64,
}

fn member(gpu: usize) -> u32 {
    100 + gpu as u32
}

fn uuid(gpu: usize) -> Option<String> {
    Some(format!("GPU-{gpu:036}"))
}

impl Run {
    fn start(owner: Owner) -> Self {
        let recording = RecordingBuffer::new(Header::new(Kind::Run, Nanos::millis(1)));
        let rng = fastrand::Rng::with_seed(1);
        let held = [Bytes::ZERO; GPUS];
        let mut run =
            Self { recording, files: Vec::new(), owner, rng, now: START, held, blocks: 0, lists: 0, upkeeps: 0 };
        for gpu in 0..GPUS {
            let total = Some(Bytes::mib(80_000));
            run.write(Record::Gpu(Identity {
                gpu,
                index: gpu as u32,
                uuid: uuid(gpu),
                total,
                reserved: Some(DRIVER),
                ..Identity::default()
            }));
            run.read(gpu, Bytes::ZERO);
        }
        run.write(Record::Start { t: START });
        for gpu in 0..GPUS {
            let in_use = (0..GPUS).map(member).collect();
            run.write(Record::Newcomer(Newcomer { pid: run.listed_pid(gpu), in_use, ..Newcomer::default() }));
            run.read(gpu, Bytes::mib(500));
            run.list(gpu);
        }
        run
    }

    fn save_to(&mut self, file: Opened, path: &Path) {
        self.files.push(RecordingFile::new(self.recording.clone(), file, path));
    }

    fn listed_pid(&self, gpu: usize) -> u32 {
        member(gpu) + if self.owner == Owner::Tree { 0 } else { 70_000 }
    }

    fn write(&self, record: Record) {
        self.recording.append(&record);
    }

    fn read(&mut self, gpu: usize, held: Bytes) {
        self.held[gpu] = held;
        self.write(Record::Card { t: self.now, gpu, used: held + DRIVER, free: Some(Bytes::mib(80_000) - held) });
    }

    fn list(&self, gpu: usize) {
        let entry = Entry { pid: self.listed_pid(gpu), bytes: Some(self.held[gpu]), shared: None, owner: self.owner };
        let entries = if self.held[gpu] > Bytes::ZERO { vec![entry] } else { Vec::new() };
        let card = Some(self.held[gpu] + DRIVER);
        self.write(Record::List(ProcessList { t: self.now, gpu, before: card, after: card, entries, counters: None }));
    }

    fn block(&mut self) {
        let t = START + Nanos(BLOCK.0 * self.blocks);
        let caller = Some(Caller { pid: member(0), place: None });
        self.write(Record::Enter { t, id: self.blocks, parent: None, name: "step".into(), caller });
        let on_gpu = |gpu: usize| {
            let own =
                (self.owner == Owner::Tree).then(|| Bounds::exactly(if gpu == 0 { self.held[0] } else { Bytes::ZERO }));
            BlockPeaksOnGpu { uuid: uuid(gpu), own, card: Some(self.held[gpu] + DRIVER), kept: None }
        };
        let found = Some(Box::new(BlockPeaks { gpus: (0..GPUS).map(on_gpu).collect(), torch: None }));
        self.write(Record::Leave { t: t + BLOCK, id: self.blocks, out_of_memory: false, found });
        self.blocks += 1;
    }

    /// Every GPU is read once each `interval`.
    fn go_on(&mut self, length: Nanos, interval: Nanos) {
        let end = self.now + length;
        while self.now < end {
            self.now = self.now + interval;
            for gpu in 0..GPUS {
                let held = Bytes::mib(self.rng.u64(1000..40_000));
                self.read(gpu, held);
            }
            let elapsed = (self.now - START).0;
            while self.blocks < elapsed / BLOCK.0 {
                self.block();
            }
            while self.lists < elapsed / LIST_PERIOD.0 {
                self.list(self.lists as usize % GPUS);
                self.lists += 1;
            }
            if self.upkeeps < elapsed / UPKEEP_PERIOD.0 {
                self.upkeeps = elapsed / UPKEEP_PERIOD.0;
                self.upkeep();
            }
        }
    }

    fn spike(&mut self) {
        self.read(3, SPIKE);
        self.list(3);
    }

    fn upkeep(&mut self) {
        self.recording.lock().thin_if_due();
        for file in &mut self.files {
            file.catch_up(self.now).unwrap();
        }
    }

    fn finish(mut self) -> Summary {
        let t = self.now;
        for gpu in 0..GPUS {
            self.write(Record::Exit(Exit { pid: member(gpu), alive_at: t, dead_at: t }));
        }
        self.write(Record::Stop(Stop { t, exit_code: Some(0), survivors: Some(Vec::new()), ..Stop::default() }));
        for gpu in 0..GPUS {
            self.read(gpu, Bytes::ZERO);
            self.list(gpu);
        }
        self.write(Record::End { t });
        self.recording.lock().finish();
        for file in self.files {
            file.finish().unwrap();
        }
        let analysis = self.recording.lock().analyse();
        assert!(render::html_page(&build::run(&analysis)).contains("step"));
        let summary = analysis.summary;
        assert_eq!(summary.gpus[3].peak(), Some(Bounds::exactly(SPIKE)));
        assert_eq!(summary.phases[0].calls, self.blocks);
        assert!(summary.warnings.iter().all(|warning| !warning.code().starts_with("thinned")));
        summary
    }
}

fn report(path: &Path) -> Summary {
    analyse(&mut Reader::new(File::open(path).unwrap()), None).unwrap().summary
}

fn assert_same(one: &Summary, other: &Summary) {
    assert_eq!(serde_json::to_value(one).unwrap(), serde_json::to_value(other).unwrap());
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

/// A regular file, and one that is taken for a stream.
fn save_both_ways(run: &mut Run, folder: &Path) -> [PathBuf; 2] {
    let [file, stream] = ["file", "stream"].map(|name| folder.join(name));
    run.save_to(output::open(&file).unwrap(), &file);
    run.save_to(Opened::Stream(File::create(&stream).unwrap()), &stream);
    [file, stream]
}

#[test]
fn a_file_and_a_stream_stay_small_and_give_the_runs_own_report() {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::start(Owner::Tree);
    let [file, stream] = save_both_ways(&mut run, folder.path());
    run.go_on(Nanos::secs(30), Nanos::millis(2));
    run.spike();
    run.go_on(Nanos::millis(200), Nanos::millis(2));
    let if_killed = report(&file);
    assert_eq!((if_killed.complete, if_killed.peak_bytes), (false, Some(SPIKE)));

    run.go_on(Nanos::secs(30), Nanos::millis(2));
    let summary = run.finish();
    // The whole of it takes 24 MB.
    for (path, most) in [(file, 4_000_000), (stream, 10_000_000)] {
        assert!(size(&path) < most, "{}", size(&path));
        assert_same(&report(&path), &summary);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_file_that_is_moved_away_is_kept_up_and_its_old_name_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [path, moved] = ["file", "moved"].map(|name| folder.path().join(name));
    let mut run = Run::start(Owner::Foreign);
    run.save_to(output::open(&path).unwrap(), &path);
    run.spike();
    fs::rename(&path, &moved).unwrap();
    fs::write(&path, "somebody else's").unwrap();
    run.go_on(Nanos::secs(12), Nanos::millis(2));
    assert_same(&run.finish(), &report(&moved));
    assert_eq!(fs::read_to_string(&path).unwrap(), "somebody else's");
}

/// `make bench` reads its line. The first hour has a reading every millisecond, and the rest one every `INTERVAL_MS`.
#[test]
#[ignore = "it takes minutes"]
fn a_week() {
    let setting = |name, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let hour = Nanos::secs(3600);
    let folder = tempfile::tempdir().unwrap();
    let mut run = Run::start(if setting("HOST_PIDS", 0) == 1 { Owner::Foreign } else { Owner::Tree });
    let [file, stream] = save_both_ways(&mut run, folder.path());
    let mut largest_file = 0;
    for second in 0..3600 {
        run.go_on(Nanos::secs(1), Nanos::millis(1));
        largest_file = largest_file.max(size(&file));
        // From here on the file would be replaced a hundred thousand times, always in the same way.
        if second == 600 {
            run.files.remove(0);
        }
    }
    run.spike();
    run.go_on(Nanos(hour.0 * (setting("HOURS", 168) - 1)), Nanos::millis(setting("INTERVAL_MS", 100)));
    run.save_to(Opened::Replaceable(File::create(&file).unwrap()), &file);

    let ended = Instant::now();
    let summary = run.finish();
    let seconds = ended.elapsed().as_secs_f64();
    assert_same(&report(&file), &summary);
    println!("week {} {largest_file} {} {} {seconds}", summary.seconds.unwrap(), size(&file), size(&stream));
}
