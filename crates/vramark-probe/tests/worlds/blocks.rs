//! Adds to a world's records what a Python program brings: blocks, PyTorch's counters, and perhaps the tracer's.

use fastrand::Rng;
use vramark_core::recording::{
    BlockPeaks, BlockPeaksOnGpu, Caller, Counter, Identity, JobRank, Kind, Record, TorchDevice, Traced,
};
use vramark_core::{Bounds, Bytes, Nanos};

use crate::world::World;

const NAMES: [&str; 3] = ["forward", "backward", "step"];
const CONTEXT: Bytes = Bytes::mib(200);

struct Call {
    id: u64,
    entered: Nanos,
}

struct Program<'a> {
    world: &'a World,
    rng: Rng,
    records: Vec<Record>,
    open: Vec<Call>,
    /// The member whose blocks these are, if they are not the recording process's own.
    caller: Option<Caller>,
    counted_at: Nanos,
}

pub fn with_blocks(world: &World, seed: u64, is_traced: bool, records: &[Record]) -> Vec<Record> {
    let mut rng = Rng::with_seed(seed);
    let place = rng.bool().then_some(JobRank { rank: 0, world_size: Some(2) });
    let caller = (world.kind == Kind::Run).then_some(Caller { pid: world.processes[0].pid, place });
    let mut program = Program { world, rng, records: Vec::new(), open: Vec::new(), caller, counted_at: world.start };
    let mut next_edge = world.start;
    let mut is_running = false;
    for record in records {
        while is_running && record.time() > Some(next_edge) && next_edge < world.stop {
            program.enter_or_leave(next_edge, is_traced);
            next_edge = next_edge + Nanos::millis(program.rng.u64(1..200));
        }
        match record {
            Record::Start { t } => (is_running, next_edge) = (true, *t),
            Record::Stop(_) => is_running = false,
            _ => {}
        }
        program.records.push(match record {
            Record::Gpu(identity) => Record::Gpu(Identity { uuid: uuid(identity.gpu), ..identity.clone() }),
            other => other.clone(),
        });
    }
    program.records
}

fn uuid(gpu: usize) -> Option<String> {
    Some(format!("GPU-{gpu:02}"))
}

impl Program<'_> {
    fn enter_or_leave(&mut self, t: Nanos, is_traced: bool) {
        if self.caller.is_none() {
            self.read_torch(t);
        }
        if is_traced {
            self.read_tracer(t);
        }
        self.counted_at = t;
        if self.open.len() < 3 && (self.open.is_empty() || self.rng.bool()) {
            let name = self.rng.choice(NAMES).unwrap().into();
            let parent = self.open.last().map(|call| call.id);
            self.records.push(Record::Enter { t, id: t.0, parent, name, caller: self.caller });
            self.open.push(Call { id: t.0, entered: t });
        } else if let Some(Call { id, entered }) = self.open.pop() {
            let found = self.caller.map(|_| self.found(entered, t));
            self.records.push(Record::Leave { t, id, out_of_memory: false, found });
        }
    }

    fn found(&mut self, from: Nanos, to: Nanos) -> Box<BlockPeaks> {
        let knows_its_own = self.rng.bool();
        let on_gpu = |gpu| {
            let own = Bounds::exactly(self.world.processes[0].holds(gpu, to));
            let card = self.world.card(gpu, from).max(self.world.card(gpu, to));
            BlockPeaksOnGpu { uuid: uuid(gpu), own: knows_its_own.then_some(own), card: Some(card), kept: None }
        };
        Box::new(BlockPeaks { gpus: (0..self.world.gpus).map(on_gpu).collect(), torch: None })
    }

    fn read_torch(&mut self, t: Nanos) {
        let world = self.world;
        let device = |gpu: usize| {
            let reserved =
                Counter { now: world.program(gpu, t) - CONTEXT, peak: world.peak(gpu, world.start, t) - CONTEXT };
            TorchDevice { ordinal: gpu as u8, uuid: uuid(gpu), allocated: reserved, reserved, taken: None }
        };
        self.records.push(Record::Torch { devices: (0..world.gpus.min(2)).map(device).collect() });
    }

    fn read_tracer(&mut self, t: Nanos) {
        let world = self.world;
        for gpu in (0..world.gpus).filter(|&gpu| world.peak(gpu, world.start, t) > Bytes::ZERO) {
            let total_peak = world.peak(gpu, world.start, t);
            let held = world.members().map(|member| (member.pid, member.holds(gpu, t)));
            self.records.push(Record::Traced(Box::new(Traced {
                t,
                gpu,
                total: world.program(gpu, t),
                recent: world.peak(gpu, self.counted_at, t),
                peak: total_peak - CONTEXT,
                total_peak,
                total_at_most: total_peak,
                processes: held.filter(|&(_, bytes)| bytes > Bytes::ZERO).collect(),
                ..Traced::default()
            })));
        }
    }
}
