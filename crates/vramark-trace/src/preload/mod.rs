//! The preloaded library. `hooks` has the calls, `routing` leads programs to them, and `books` keeps the accounts.
// The hooks are called by C, as cuda.h declares them.
#![allow(non_snake_case, clippy::missing_safety_doc)]

#[macro_use]
mod driver;
mod books;
mod checks;
mod contexts;
mod elf;
mod fork;
mod hooks;
mod largest;
mod limit;
mod pools;
mod process;
mod routing;
mod sys;
mod unused_range;
mod virtual_memory;
