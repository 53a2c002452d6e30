//! Who belongs to the tree. It follows ancestry, since workers leave their groups and sessions.

use std::collections::{HashMap, HashSet};

use vramark_core::Nanos;

use crate::now;
use crate::os::{self, GpuLibrary};

/// How long a dead member is remembered: its memory lingers, and lists are paced.
pub const REMEMBER_DEAD_FOR: Nanos = Nanos::secs(30);
/// All processes are looked at this often even if no PID seems to have been given out.
const RESCAN_PERIOD: Nanos = Nanos::secs(1);
/// Up to so many new PIDs are looked at one by one, which is cheaper than listing a machine's processes.
const FEW_PIDS: u32 = 32;
/// A longer line of ancestors is a loop, which reused PIDs can make.
const MAX_ANCESTORS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    /// Every child that this process starts from now on, and their descendants.
    NewChildren,
    /// A process and its descendants.
    Process(u32),
    Nobody,
}

impl Root {
    pub fn pid(self) -> Option<u32> {
        match self {
            Self::Process(pid) => Some(pid),
            Self::NewChildren | Self::Nobody => None,
        }
    }
}

pub(super) struct Member {
    pub started: u64,
    pub name: String,
    pub parent: u32,
    pub is_fork: bool,
    pub alive_at: Nanos,
    /// When it was found dead.
    pub died: Option<Nanos>,
    children_faults: u64,
    /// As of the last look for libraries.
    pub library: GpuLibrary,
}

/// When all processes were last looked at, and the last PID that has been looked at since.
#[derive(Clone, Copy)]
struct LastScan {
    at: Nanos,
    last_pid: u32,
}

pub struct Tree {
    pub(super) root: Root,
    pub(super) members: HashMap<u32, Member>,
    /// When a member was last found to have ended, perhaps one that was never seen.
    pub(super) last_ending: Option<Nanos>,
    /// Living processes that are known not to be members.
    strangers: HashSet<u32>,
    pub(super) last_pid_at_start: Option<u32>,
    last_scan: Option<LastScan>,
}

impl Tree {
    pub fn new(root: Root) -> Self {
        let mut tree = Self {
            root,
            last_ending: None,
            members: HashMap::new(),
            strangers: HashSet::new(),
            last_pid_at_start: os::last_pid(),
            last_scan: None,
        };
        match root {
            // `neighbour & exec vramark run` leaves this process with a child that is not the command's.
            Root::NewChildren => tree.strangers = os::pids().into_iter().collect(),
            Root::Process(pid) => tree.include(pid),
            Root::Nobody => {}
        }
        tree
    }

    /// Keeps one of this process's own helpers out of the tree.
    pub fn exclude(&mut self, pid: u32) {
        self.members.remove(&pid);
        self.strangers.insert(pid);
    }

    /// Admits a process that is known to belong, even if its ancestors are gone.
    pub fn include(&mut self, pid: u32) {
        if let Some(process) = os::process(pid) {
            self.admit(pid, process);
        }
    }

    fn admit(&mut self, pid: u32, process: os::Process) {
        self.strangers.remove(&pid);
        let t = now();
        let known = self.members.remove(&pid).filter(|member| member.started == process.started);
        // The children that the root had before it was first seen are no part of the measurement.
        let is_first_look = known.is_none() && self.root == Root::Process(pid);
        let mut member = known.unwrap_or(Member {
            started: process.started,
            name: String::new(),
            parent: process.parent,
            is_fork: process.is_fork,
            alive_at: Nanos::ZERO,
            died: None,
            children_faults: 0,
            library: GpuLibrary::Absent,
        });
        let has_just_died = process.dead && member.died.is_none();
        if has_just_died || (member.children_faults != process.children_faults && !is_first_look) {
            self.last_ending = Some(t);
        }
        if has_just_died {
            member.died = Some(t);
        } else if !process.dead {
            member.alive_at = t;
        }
        member.name = process.name;
        if member.is_fork && !process.is_fork {
            // It has started a program of its own, with other libraries.
            member.is_fork = false;
            member.library = GpuLibrary::Absent;
        }
        member.children_faults = process.children_faults;
        self.members.insert(pid, member);
    }

    /// Looks at `pid` and its ancestors, and admits them if they belong.
    pub fn contains(&mut self, pid: u32) -> bool {
        let Some(line) = self.line_to_a_member(pid) else { return false };
        for (pid, process) in line {
            self.admit(pid, process);
        }
        true
    }

    /// The processes from `pid` up to the nearest one that is known to belong. `None` if there is no such one.
    fn line_to_a_member(&self, mut pid: u32) -> Option<Vec<(u32, os::Process)>> {
        let mut line: Vec<(u32, os::Process)> = Vec::new();
        while line.len() < MAX_ANCESTORS {
            let Some(process) = os::process(pid) else {
                let dead = self.members.get(&pid)?;
                // Where an orphan keeps its parent's PID, a member born after it has only had the same number.
                let is_older = line.last().is_none_or(|(_, child)| dead.started <= child.started);
                return is_older.then_some(line);
            };
            let is_member = self.members.get(&pid).is_some_and(|member| member.started == process.started);
            let is_stranger = self.root == Root::Nobody || (self.strangers.contains(&pid) && !os::REUSES_PIDS_SOON);
            if is_stranger && !is_member {
                return None;
            }
            let parent = process.parent;
            line.push((pid, process));
            if is_member || (self.root == Root::NewChildren && parent == std::process::id()) {
                return Some(line);
            }
            pid = parent;
        }
        None
    }

    /// The living members. New ones are looked for only if a PID was given out meanwhile.
    pub fn living(&mut self) -> Vec<u32> {
        let recent_scan = self.last_scan.filter(|scan| now() < scan.at + RESCAN_PERIOD);
        match (recent_scan, os::last_pid()) {
            (Some(scan), Some(last_pid)) if last_pid == scan.last_pid => {}
            (Some(scan), Some(last_pid)) if last_pid.wrapping_sub(scan.last_pid) <= FEW_PIDS => {
                self.last_scan = Some(LastScan { last_pid, ..scan });
                self.look_at(self.known_living().into_iter().chain(scan.last_pid + 1..=last_pid));
            }
            _ => self.scan(),
        }
        self.known_living()
    }

    fn look_at(&mut self, pids: impl Iterator<Item = u32>) {
        for pid in pids {
            if os::process(pid).is_some() {
                self.contains(pid);
            } else if let Some(member) = self.members.get_mut(&pid).filter(|member| member.died.is_none()) {
                member.died = Some(now());
                self.last_ending = member.died;
            }
        }
    }

    pub fn living_after_rescan(&mut self) -> Vec<u32> {
        self.scan();
        self.known_living()
    }

    fn known_living(&self) -> Vec<u32> {
        self.members.iter().filter(|(_, member)| member.died.is_none()).map(|(&pid, _)| pid).collect()
    }

    pub(super) fn scan(&mut self) {
        if self.root == Root::Nobody {
            return;
        }
        let t = now();
        self.last_scan = os::last_pid().map(|last_pid| LastScan { at: t, last_pid });
        let all: HashSet<u32> = os::pids().into_iter().collect();
        self.strangers.retain(|pid| all.contains(pid));
        self.members.retain(|_, member| member.died.is_none_or(|died| t < died + REMEMBER_DEAD_FOR));
        for (pid, member) in &mut self.members {
            if member.died.is_none() && !all.contains(pid) {
                member.died = Some(t);
                self.last_ending = Some(t);
            }
        }
        for pid in all {
            if !self.strangers.contains(&pid) && !self.contains(pid) {
                self.exclude(pid);
            }
        }
    }
}
