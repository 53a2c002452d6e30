//! Stands in for the tracer's files on systems without `LD_PRELOAD`. Neither type can be made.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};

use vramark_trace::counters::Counters;
use vramark_trace::journal::Ring;

use super::availability::NEEDS;

pub fn unpack_library() -> io::Result<PathBuf> {
    Err(io::Error::other(NEEDS))
}

pub struct Mapping(Infallible);

impl Mapping {
    pub fn open(_: &Path) -> Option<Self> {
        None
    }

    pub fn counters(&self) -> &Counters {
        match self.0 {}
    }
}

pub struct CountersFile {
    pub path: PathBuf,
    never: Infallible,
}

impl CountersFile {
    pub fn create(_: u64, _: bool) -> io::Result<Self> {
        Err(io::Error::other(NEEDS))
    }

    pub fn counters(&self) -> &Counters {
        match self.never {}
    }

    pub fn ring(&self, _: usize) -> &Ring {
        match self.never {}
    }

    pub fn reclaim_slot(&self, _: usize) {
        match self.never {}
    }
}
