//! Every stack of the tree, once each, within the limits on depth and count.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use vramark_core::recording::{MAX_DEPTH, MAX_STACKS};
use vramark_trace::journal::{DEEPEST_WALK, Frame};
use vramark_trace::ownership;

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

/// What a stack is doing, by the names of its Python functions. Within a model, a loop is over layers and not steps.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    #[default]
    Other,
    PassThroughModel,
    Loading,
}

#[derive(Default, PartialEq, Eq, Hash)]
struct Stack {
    /// From the outermost inwards.
    places: Vec<u32>,
    is_borrowed: bool,
    activity: Activity,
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
        let activity = frames.iter().map(activity_of).max().unwrap_or_default();
        let is_cut = frames.len() >= DEEPEST_WALK;
        let mut places = with_ownership(frames);
        if is_cut {
            places.insert(0, Place::LeftOut);
        }
        self.keep(shortened(places, MAX_DEPTH), false, activity)
    }

    /// The main thread's stack, with another thread's inside it.
    pub fn join(&mut self, main: StackId, own: StackId) -> StackId {
        if let Some(&joined) = self.joined.get(&[main, own]) {
            return joined;
        }
        let places = [self.places(main), vec![Place::OtherThread], self.places(own)].concat();
        let joined = self.keep(places, true, self.activity(main).max(self.activity(own)));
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

    pub fn activity(&self, id: StackId) -> Activity {
        self.stacks[id as usize].activity
    }

    fn keep(&mut self, mut places: Vec<Place>, is_borrowed: bool, activity: Activity) -> StackId {
        let find = |places: &[Place]| {
            let numbers = places.iter().map(|place| Some(self.places.get_index_of(place)? as u32));
            self.stacks.get_index_of(&Stack { places: numbers.collect::<Option<_>>()?, is_borrowed, activity })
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
        self.stacks.insert_full(Stack { places, is_borrowed, activity }).0 as StackId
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
fn with_ownership(frames: Vec<Frame>) -> Vec<Place> {
    let ownership = ownership::of_stack(&frames);
    frames.into_iter().zip(ownership).rev().map(|(frame, is_own)| Place::Code { frame, is_own }).collect()
}

fn activity_of(frame: &Frame) -> Activity {
    let Frame::Python { function, .. } = frame else { return Activity::Other };
    let has_word = |word: &[u8]| function.split(|&byte| byte == b'_').any(|part| part == word);
    if has_word(b"load") || matches!(&function[..], b"__init__" | b"_apply" | b"from_pretrained") {
        Activity::Loading
    } else if has_word(b"forward") || has_word(b"backward") {
        Activity::PassThroughModel
    } else {
        Activity::Other
    }
}
