//! Reads a Python thread's frames from the interpreter's memory.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use super::hash::{self, mix};
use super::interpreter::Python;
use super::line_table;
use super::memory::Memory;
use crate::journal::{DEEPEST_WALK, Frame, LONGEST_NAME};

/// Frames with this owner or a later one only mark where C called Python.
const OWNED_BY_C: u8 = 3;
/// The low bits of a reference to a code object are a tag, from 3.14 on.
const TAG_BITS: usize = 7;
/// A longer one was read from memory that has been reused.
const LONGEST_LINE_TABLE: usize = 16 << 20;

/// One thread's stack. Addresses are added up with wrapping, since those read from another thread may be anything.
pub struct PythonStack<'a, M> {
    pub python: &'a Python,
    pub memory: M,
    pub thread: usize,
}

/// What a frame is running.
struct Call<'a> {
    file: Text<'a>,
    function: Text<'a>,
    first_line: i32,
    line_table: Cow<'a, [u8]>,
    /// In bytes of bytecode.
    offset: usize,
}

/// A `str`, in which every character has one width: 1, 2 or 4 bytes.
struct Text<'a> {
    width: usize,
    bytes: Cow<'a, [u8]>,
}

impl Text<'_> {
    const UNKNOWN: Self = Self { width: 1, bytes: Cow::Borrowed(b"?") };

    fn to_utf8(&self) -> Vec<u8> {
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        let character = |bytes| char::from_u32(number(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
        self.bytes.chunks(self.width).map(character).collect::<String>().into_bytes()
    }
}

impl<M: Memory> PythonStack<'_, M> {
    /// A hash of what the frames run, or `None` without frames. Python reuses addresses, so it goes by contents.
    #[inline]
    pub fn hash(&self) -> Option<u64> {
        let of_call = |call: Call| {
            let names = mix(hash::of_bytes(&call.file.bytes), hash::of_bytes(&call.function.bytes));
            let place = mix(hash::of_bytes(&call.line_table), (call.first_line as u64) << 32 ^ call.offset as u64);
            mix(names, place)
        };
        self.calls().map(of_call).reduce(mix)
    }

    /// A hash of addresses alone, which takes few reads. It shows whether the thread has moved.
    pub fn position(&self) -> Option<u64> {
        let offsets = &self.python.offsets;
        let of_frame = |frame| {
            // In 3.10 the instruction has only so many bits.
            let instruction = self.field(frame, offsets.instruction)? as u32;
            Some(mix(self.field(frame, offsets.code)? as u64, instruction.into()))
        };
        self.frame_addresses().filter_map(of_frame).reduce(mix)
    }

    /// From the innermost outwards.
    pub fn frames(&self) -> Vec<Frame> {
        let line_at = if self.python.minor_version == 10 { line_table::line_at_in_3_10 } else { line_table::line_at };
        let frame = |call: Call| Frame::Python {
            file: call.file.to_utf8(),
            function: call.function.to_utf8(),
            line: line_at(&call.line_table, call.first_line, call.offset).unwrap_or(0).max(0) as u32,
        };
        self.calls().map(frame).collect()
    }

    #[inline]
    fn field(&self, object: usize, offset: usize) -> Option<usize> {
        if object == 0 { None } else { self.memory.bits(object.wrapping_add(offset)) }
    }

    #[inline]
    fn frame_addresses(&self) -> impl Iterator<Item = usize> {
        let offsets = &self.python.offsets;
        let mut top = self.field(self.thread, offsets.top_frame);
        if matches!(self.python.minor_version, 11 | 12) {
            top = top.and_then(|c_frame| self.field(c_frame, offsets.frame_in_c_frame));
        }
        let is_pythons = |&frame: &usize| {
            self.python.minor_version == 10
                || self.field(frame, offsets.owner).is_some_and(|it| (it as u8) < OWNED_BY_C)
        };
        let all = core::iter::successors(top, |&frame| self.field(frame, offsets.caller));
        all.take_while(|&frame| frame != 0).take(2 * DEEPEST_WALK).filter(is_pythons).take(DEEPEST_WALK)
    }

    #[inline]
    fn calls(&self) -> impl Iterator<Item = Call<'_>> {
        self.frame_addresses().filter_map(|frame| self.call(frame))
    }

    #[inline]
    fn call(&self, frame: usize) -> Option<Call<'_>> {
        let offsets = &self.python.offsets;
        let code = self.field(frame, offsets.code)? & !TAG_BITS;
        if self.field(code, offsets.object_type)? != self.python.code_type {
            return None;
        }
        let first_line = self.field(code, offsets.first_line)? as i32;
        // From 3.13 on, a frame of the interpreter's own stands under each `__init__`.
        if first_line == 0 && self.python.minor_version >= 13 {
            return None;
        }
        let table = self.field(code, offsets.line_table)?;
        let table_length = self.field(table, offsets.length)?.min(LONGEST_LINE_TABLE);
        Some(Call {
            file: self.text(self.field(code, offsets.file)?).unwrap_or(Text::UNKNOWN),
            function: self.text(self.field(code, offsets.function)?).unwrap_or(Text::UNKNOWN),
            first_line,
            line_table: self.memory.bytes(table.wrapping_add(offsets.bytes), table_length)?,
            offset: self.offset(frame, code)?,
        })
    }

    #[inline]
    fn offset(&self, frame: usize, code: usize) -> Option<usize> {
        let offsets = &self.python.offsets;
        let instruction = self.field(frame, offsets.instruction)?;
        if self.python.minor_version == 10 {
            return Some(2 * (instruction as i32).max(0) as usize);
        }
        let bytecode = if offsets.bytecode_copies == 0 {
            code.wrapping_add(offsets.bytecode)
        } else {
            // The array's first word is its length.
            let index = self.field(frame, offsets.bytecode_index)? as u32 as usize;
            self.field(self.field(code, offsets.bytecode_copies)?, 8 * (index + 1))?
        };
        Some(instruction.saturating_sub(bytecode))
    }

    #[inline]
    fn text(&self, object: usize) -> Option<Text<'_>> {
        const COMPACT: usize = 1 << 3;
        const ASCII: usize = 1 << 4;
        let Python { minor_version, offsets, text_type, .. } = self.python;
        // Before the bits that matter here comes `interned`, which has a whole byte in free-threaded 3.14.
        let state = self.field(object, offsets.text_state)? >> if offsets.bytecode_copies == 0 { 2 } else { 8 };
        let width = state & 7;
        if self.field(object, offsets.object_type)? != *text_type || state & COMPACT == 0 || !matches!(width, 1 | 2 | 4)
        {
            return None;
        }
        let further_head = match minor_version {
            _ if state & ASCII != 0 => 0,
            10 | 11 => 24,
            _ => 16,
        };
        let length = self.field(object, offsets.length)?.min(LONGEST_NAME);
        let bytes = self.memory.bytes(object.wrapping_add(offsets.ascii_text + further_head), length * width)?;
        Some(Text { width, bytes })
    }
}
