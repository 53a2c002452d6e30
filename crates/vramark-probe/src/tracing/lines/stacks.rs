//! Every stack of the tree, once each, within the limits on depth and count.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use vramark_core::recording::{MAX_DEPTH, MAX_STACKS};
use vramark_trace::installed::{HARNESS, is_installed};
use vramark_trace::journal::{DEEPEST_WALK, Frame};

/// After this many stacks or frames, a new stack keeps little more than its line.
const WHOLE_STACKS: usize = MAX_STACKS / 2;
const WHOLE_FRAMES: usize = 30_000;
/// Which native frame is the line shows only when they are named, so a few are kept.
const FEWEST_NATIVE_FRAMES: usize = 12;

pub type StackId = u32;
/// The stack without frames.
pub const UNKNOWN: StackId = 0;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Whether native code is the user's own is not known yet.
    Code {
        frame: Frame,
        is_own: bool,
    },
    LeftOut,
    /// The frames outside this one are the main thread's.
    OtherThread,
}

#[derive(Default, PartialEq, Eq, Hash)]
struct Stack {
    /// From the outermost inwards.
    places: Vec<u32>,
    is_borrowed: bool,
    is_inside_model: bool,
}

pub struct Stacks {
    places: IndexSet<Place, RandomState>,
    stacks: IndexSet<Stack, RandomState>,
    /// By the main thread's stack, and the thread's own.
    joined: foldhash::HashMap<[StackId; 2], StackId>,
    pub has_overflowed: bool,
}

impl Default for Stacks {
    fn default() -> Self {
        let stacks = IndexSet::from_iter([Stack::default()]);
        Self { places: IndexSet::default(), stacks, joined: foldhash::HashMap::default(), has_overflowed: false }
    }
}

impl Stacks {
    /// `frames` start with the innermost.
    pub fn add(&mut self, frames: Vec<Frame>) -> StackId {
        let is_inside_model = frames.iter().any(is_model_call);
        let is_cut = frames.len() >= DEEPEST_WALK;
        let mut places = with_ownership(frames);
        if is_cut {
            places.insert(0, Place::LeftOut);
        }
        self.keep(shortened(places, MAX_DEPTH), false, is_inside_model)
    }

    /// The main thread's stack, with another thread's inside it.
    pub fn join(&mut self, main: StackId, own: StackId) -> StackId {
        if let Some(&joined) = self.joined.get(&[main, own]) {
            return joined;
        }
        let places = [self.places(main), vec![Place::OtherThread], self.places(own)].concat();
        let joined = self.keep(places, true, self.is_inside_model(main) || self.is_inside_model(own));
        if self.joined.len() >= MAX_STACKS {
            self.joined.clear();
        }
        self.joined.insert([main, own], joined);
        joined
    }

    /// From the outermost inwards.
    pub fn places(&self, id: StackId) -> Vec<Place> {
        self.stacks[id as usize].places.iter().map(|&place| self.places[place as usize].clone()).collect()
    }

    pub fn is_borrowed(&self, id: StackId) -> bool {
        self.stacks[id as usize].is_borrowed
    }

    /// Whether it is inside one pass through a model or one loading of it, where a loop is over layers and not steps.
    pub fn is_inside_model(&self, id: StackId) -> bool {
        self.stacks[id as usize].is_inside_model
    }

    fn keep(&mut self, mut places: Vec<Place>, is_borrowed: bool, is_inside_model: bool) -> StackId {
        let find = |places: &[Place]| {
            let numbers = places.iter().map(|place| Some(self.places.get_index_of(place)? as u32));
            self.stacks.get_index_of(&Stack { places: numbers.collect::<Option<_>>()?, is_borrowed, is_inside_model })
        };
        let mut found = find(&places);
        if found.is_none() && (self.stacks.len() >= WHOLE_STACKS || self.places.len() >= WHOLE_FRAMES) {
            let is_native = matches!(places.last(), Some(Place::Code { frame: Frame::Native { .. }, .. }));
            places = shortened(places, if is_native { FEWEST_NATIVE_FRAMES } else { 0 });
            found = find(&places);
        }
        if let Some(id) = found {
            return id as StackId;
        }
        if self.stacks.len() >= MAX_STACKS {
            self.has_overflowed = true;
            return UNKNOWN;
        }
        let places = places.into_iter().map(|place| self.places.insert_full(place).0 as u32).collect();
        self.stacks.insert_full(Stack { places, is_borrowed, is_inside_model }).0 as StackId
    }
}

/// The innermost `depth` places, and the user's line if that is further out.
fn shortened(mut places: Vec<Place>, depth: usize) -> Vec<Place> {
    if places.len() <= depth {
        return places;
    }
    let is_own = |place: &Place| matches!(place, Place::Code { is_own: true, .. });
    let inner = places.split_off(places.len() - depth);
    let mut kept = vec![Place::LeftOut];
    if !inner.iter().any(is_own)
        && let Some(line) = places.into_iter().rfind(is_own)
    {
        kept.extend([line, Place::LeftOut]);
    }
    kept.extend(inner);
    kept
}

/// Turns the frames round, to start with the outermost.
fn with_ownership(mut frames: Vec<Frame>) -> Vec<Place> {
    frames.reverse();
    let files: Vec<Option<String>> = frames.iter().map(python_file).collect();
    // vramark starts a benchmark's process with a line of its own.
    let outside_harness = files.iter().flatten().position(|file| file.contains(HARNESS)).unwrap_or(0);
    let mut is_caller_own = true;
    let mut places = Vec::new();
    for (depth, (frame, file)) in frames.into_iter().zip(&files).enumerate() {
        // Code without a file, like `<string>`, is the program itself or belongs to whoever runs it.
        let is_anonymous = |name: &str| name.starts_with('<') && !name.starts_with("<ipython") && *file != files[0];
        let is_own = depth >= outside_harness
            && file.as_deref().is_some_and(|name| !is_installed(name) && (is_caller_own || !is_anonymous(name)));
        is_caller_own = is_own;
        places.push(Place::Code { frame, is_own });
    }
    places
}

fn python_file(frame: &Frame) -> Option<String> {
    match frame {
        Frame::Python { file, .. } => Some(String::from_utf8_lossy(file).into()),
        Frame::Native { .. } => None,
    }
}

fn is_model_call(frame: &Frame) -> bool {
    const NAMES: [&[u8]; 5] = [b"forward", b"backward", b"__init__", b"_apply", b"from_pretrained"];
    let Frame::Python { function, .. } = frame else { return false };
    NAMES.contains(&function.as_slice()) || function.split(|&byte| byte == b'_').any(|word| word == b"load")
}
