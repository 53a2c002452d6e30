//! Windows has standard streams, but no names for open descriptors.

use std::fs::File;
use std::io;
use std::os::windows::io::AsHandle;
use std::path::Path;

pub enum Descriptor {}

impl Descriptor {
    pub fn named_by(_: &Path) -> Option<Self> {
        None
    }

    pub fn is_stdout(&self) -> bool {
        match *self {}
    }

    pub fn check(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn open(&self) -> io::Result<File> {
        match *self {}
    }
}

pub fn standard_outputs() -> impl Iterator<Item = File> {
    let copies = [io::stdout().as_handle().try_clone_to_owned(), io::stderr().as_handle().try_clone_to_owned()];
    copies.into_iter().flatten().map(File::from)
}
