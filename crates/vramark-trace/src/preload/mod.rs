//! The preloaded library. A module uses only those listed before it, whether by an import or by a method of `Process`:
//!
//! 1. the C library, the loader and the driver: `builtins`, `sys`, `fork`, `elf`, `driver`, `heap`, `cuda_types`
//! 2. the state of one process: `largest`, `unused_range`, `books`, `journal`, `stacks`, `process`
//! 3. how that reaches the shared counters: `lines`, `checks`, `counting`, `limit`
//! 4. what is done around each family of calls: `contexts`, `pools`, `graphs`, `allocation`, `virtual_memory`
//! 5. what the program calls: `hooks`, `dlsym`, `torch`
// The hooks are called by C, as cuda.h declares them.
#![allow(non_snake_case, clippy::missing_safety_doc)]

#[macro_use]
mod driver;
mod allocation;
mod books;
mod builtins;
mod checks;
mod contexts;
mod counting;
mod cuda_types;
mod dlsym;
mod elf;
mod fork;
mod graphs;
mod heap;
mod hooks;
mod journal;
mod largest;
mod limit;
mod lines;
mod pools;
mod process;
mod stacks;
mod sys;
mod torch;
mod unused_range;
mod virtual_memory;
