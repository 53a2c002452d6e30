//! What a PID that the driver lists is on this machine, and which members it could be if it is another namespace's.

use vramark_core::Nanos;
use vramark_core::recording::{Newcomer, Owner, SANDBOX_PID, Survivor};

use super::exits::{ExitWatch, Life};
use super::members::{Member, Root, Tree};
use crate::gpu::ListKind;
use crate::os::{self, GpuLibrary};

pub struct Identified {
    /// The listed number, or a member's own if one of its threads was listed.
    pub pid: u32,
    pub owner: Owner,
    /// A member's.
    pub name: Option<String>,
    /// `None` where no program is measured.
    pub newcomer: Option<Newcomer>,
}

/// The process here that a listed number stands for. In a container, an unrelated one may have the same number.
pub fn local_process(number: u32) -> Option<u32> {
    let pid = os::process_of_thread(number).unwrap_or(number);
    (owner_outside_the_tree(pid) == Owner::Other).then_some(pid)
}

fn owner_outside_the_tree(pid: u32) -> Owner {
    match os::process(pid) {
        Some(_) if !os::HAS_PID_NAMESPACES => Owner::Other,
        Some(process) if process.dead => Owner::Gone,
        Some(_) => match os::gpu_library(pid) {
            GpuLibrary::Absent => Owner::Doubtful,
            GpuLibrary::InUse if pid == SANDBOX_PID && os::is_sandboxed() => Owner::Doubtful,
            // vramark's own process has only the library that it reads the driver with.
            GpuLibrary::Possible if pid == SANDBOX_PID || pid == std::process::id() => Owner::Doubtful,
            GpuLibrary::InUse | GpuLibrary::Possible => Owner::Other,
        },
        None if os::is_hidden(pid) => Owner::Other,
        None => Owner::Foreign,
    }
}

impl Tree {
    /// For the PIDs of a list that were in no list before. That GPU's list before began at `since`, or 0.
    /// `exits` is told of every member that they are, or could be.
    pub fn identify(
        &mut self,
        numbers: &[u32],
        kind: ListKind,
        since: Nanos,
        exits: &mut ExitWatch,
    ) -> Vec<Identified> {
        self.scan();
        self.look_for_libraries();
        let owners: Vec<_> = numbers.iter().map(|&number| self.classify(number, kind)).collect();
        let suspects = self.suspects(since, exits);
        let mut identified = Vec::new();
        for (pid, owner) in owners {
            let member = self.members.get(&pid).filter(|_| owner == Owner::Tree);
            let mut newcomer = Newcomer { pid, ..suspects.clone() };
            if let Some(member) = member {
                exits.follow(pid, member.life());
                // Where numbers always match, being listed is the best sign there is.
                if !os::HAS_PID_NAMESPACES && !newcomer.in_use.contains(&pid) {
                    newcomer.in_use.push(pid);
                }
            }
            let name = member.map(|member| member.name.clone());
            identified.push(Identified { pid, owner, name, newcomer: (self.root != Root::Nobody).then_some(newcomer) });
        }
        identified
    }

    fn classify(&mut self, number: u32, kind: ListKind) -> (u32, Owner) {
        // Some drivers list the thread that started CUDA.
        let pid = os::process_of_thread(number).unwrap_or(number);
        if self.contains(pid) {
            // Graphics has more libraries than are known here, so only CUDA's absence tells.
            let is_excluded = os::HAS_PID_NAMESPACES && kind == ListKind::Compute && self.lacks_a_library(pid);
            return if is_excluded { (number, Owner::Doubtful) } else { (pid, Owner::Tree) };
        }
        let owner = match owner_outside_the_tree(pid) {
            Owner::Foreign if self.was_given_out_in_its_time(pid) => Owner::Gone,
            owner => owner,
        };
        (number, owner)
    }

    fn lacks_a_library(&self, pid: u32) -> bool {
        let is_known_to_have_none = self.members.get(&pid).is_some_and(|member| member.library == GpuLibrary::Absent);
        is_known_to_have_none && os::gpu_library(pid) == GpuLibrary::Absent
    }

    fn was_given_out_in_its_time(&self, pid: u32) -> bool {
        let (Some(first), Some(last)) = (self.root.pid().or(self.last_pid_at_start), os::last_pid()) else {
            return false;
        };
        let has_wrapped_around = last < first;
        if has_wrapped_around { first < pid || pid <= last } else { first < pid && pid <= last }
    }

    /// The members that could have come onto a GPU after `since`. Their ends are followed from now on.
    fn suspects(&self, since: Nanos, exits: &mut ExitWatch) -> Newcomer {
        let may_have_missed_one = !os::COUNTS_CHILDREN_FAULTS && since > Nanos::ZERO;
        let any_ended = may_have_missed_one || self.last_ending.is_some_and(|t| t >= since);
        let mut suspects = Newcomer { any_ended, ..Newcomer::default() };
        for (&pid, member) in &self.members {
            match member.library {
                _ if member.died.is_some_and(|died| died < since) => continue,
                GpuLibrary::Absent => continue,
                GpuLibrary::Possible => suspects.possible.push(pid),
                GpuLibrary::InUse => suspects.in_use.push(pid),
            }
            exits.follow(pid, member.life());
        }
        suspects
    }

    /// A member's library can be seen only while it lives, so this is worth doing whenever a card has changed.
    pub fn look_for_libraries(&mut self) {
        self.look_again_at(GpuLibrary::Absent);
    }

    /// Returns the members that are known to use a GPU. A context shows only after its process is first listed.
    pub fn look_for_use(&mut self) -> Vec<u32> {
        self.look_again_at(GpuLibrary::Possible);
        let in_use = self.members.iter().filter(|(_, member)| member.library == GpuLibrary::InUse);
        in_use.map(|(&pid, _)| pid).collect()
    }

    fn look_again_at(&mut self, so_far: GpuLibrary) {
        for pid in self.living() {
            let Some(member) = self.members.get_mut(&pid).filter(|member| member.library == so_far) else { continue };
            let library = os::gpu_library(pid);
            // A forked child has its parent's libraries whether it uses them or not, and this process can be asked.
            let is_inherited = || member.is_fork && !os::shows_contexts() && os::gpu_library(member.parent) == library;
            let tells_little = library == GpuLibrary::InUse && (pid == std::process::id() || is_inherited());
            member.library = if tells_little { GpuLibrary::Possible } else { library };
        }
    }

    /// The living members, once the root has ended.
    pub fn survivors(&mut self) -> Vec<Survivor> {
        self.scan();
        self.look_for_libraries();
        let living = self.members.iter().filter(|(_, member)| member.died.is_none());
        let survivor = |(&pid, member): (&u32, &Member)| Survivor {
            pid,
            name: member.name.clone(),
            may_use_gpu: member.library != GpuLibrary::Absent,
        };
        let mut survivors: Vec<_> = living.map(survivor).collect();
        survivors.sort_by_key(|survivor| survivor.pid);
        survivors
    }
}

impl Member {
    fn life(&self) -> Life {
        Life { started: self.started, alive_at: self.alive_at }
    }
}
