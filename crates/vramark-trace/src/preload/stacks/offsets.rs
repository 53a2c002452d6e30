//! Where each version of CPython keeps what a stack is read from. The crate's `offsets.c` prints the rows.
//! A field that a version lacks has the offset 0.

#[derive(Clone, Copy)]
pub struct Offsets {
    // In a thread's state. In 3.11 and 3.12, `top_frame` leads to a `_PyCFrame`, which has the frame.
    pub next_thread: usize,
    pub thread_id: usize,
    pub top_frame: usize,
    pub frame_in_c_frame: usize,
    // In a frame.
    pub caller: usize,
    pub code: usize,
    pub instruction: usize,
    pub owner: usize,
    pub bytecode_index: usize,
    // In a code object. Free-threaded 3.14 has a copy of the bytecode for each thread, and no other has this offset.
    pub bytecode: usize,
    pub bytecode_copies: usize,
    pub file: usize,
    pub function: usize,
    pub first_line: usize,
    pub line_table: usize,
    // In any object, in `str` and `bytes` alike, and in each of those.
    pub object_type: usize,
    pub length: usize,
    pub text_state: usize,
    pub ascii_text: usize,
    pub bytes: usize,
}

impl Offsets {
    /// From 3.13 on, builds differ. So a row has places in `_Py_DebugOffsets`, from which `listed` reads the offsets.
    pub fn of(minor_version: u8, listed: impl Fn(usize) -> usize) -> Option<Self> {
        match minor_version {
            10 => Some(PYTHON_3_10),
            11 => Some(PYTHON_3_11),
            12 => Some(PYTHON_3_12),
            13 => Some(PYTHON_3_13.look_up(listed)),
            14 => Some(PYTHON_3_14.look_up(listed)),
            _ => None,
        }
    }

    fn look_up(self, listed: impl Fn(usize) -> usize) -> Self {
        let at = |place| if place == 0 { 0 } else { listed(place) };
        Self {
            next_thread: at(self.next_thread),
            thread_id: at(self.thread_id),
            top_frame: at(self.top_frame),
            frame_in_c_frame: at(self.frame_in_c_frame),
            caller: at(self.caller),
            code: at(self.code),
            instruction: at(self.instruction),
            owner: at(self.owner),
            bytecode_index: at(self.bytecode_index),
            bytecode: at(self.bytecode),
            bytecode_copies: at(self.bytecode_copies),
            file: at(self.file),
            function: at(self.function),
            first_line: at(self.first_line),
            line_table: at(self.line_table),
            object_type: at(self.object_type),
            length: at(self.length),
            text_state: at(self.text_state),
            ascii_text: at(self.ascii_text),
            bytes: at(self.bytes),
        }
    }
}

const PYTHON_3_10: Offsets = Offsets {
    next_thread: 8,
    thread_id: 0,
    top_frame: 24,
    caller: 24,
    code: 32,
    instruction: 96,
    owner: 0,
    bytecode: 0,
    frame_in_c_frame: 0,
    bytecode_index: 0,
    bytecode_copies: 0,
    file: 104,
    function: 112,
    first_line: 40,
    line_table: 120,
    object_type: 8,
    length: 16,
    text_state: 32,
    ascii_text: 48,
    bytes: 32,
};

const PYTHON_3_11: Offsets = Offsets {
    next_thread: 8,
    thread_id: 160,
    top_frame: 56,
    caller: 48,
    code: 32,
    instruction: 56,
    owner: 69,
    bytecode: 184,
    frame_in_c_frame: 8,
    bytecode_index: 0,
    bytecode_copies: 0,
    file: 112,
    function: 120,
    first_line: 72,
    line_table: 136,
    object_type: 8,
    length: 16,
    text_state: 32,
    ascii_text: 48,
    bytes: 32,
};

const PYTHON_3_12: Offsets = Offsets {
    next_thread: 8,
    thread_id: 144,
    top_frame: 56,
    caller: 8,
    code: 0,
    instruction: 56,
    owner: 70,
    bytecode: 192,
    frame_in_c_frame: 0,
    bytecode_index: 0,
    bytecode_copies: 0,
    file: 112,
    function: 120,
    first_line: 68,
    line_table: 136,
    object_type: 8,
    length: 16,
    text_state: 32,
    ascii_text: 40,
    bytes: 32,
};

const PYTHON_3_13: Offsets = Offsets {
    next_thread: 168,
    thread_id: 200,
    top_frame: 184,
    caller: 232,
    code: 240,
    instruction: 248,
    owner: 264,
    bytecode: 344,
    frame_in_c_frame: 0,
    bytecode_index: 0,
    bytecode_copies: 0,
    file: 280,
    function: 288,
    first_line: 312,
    line_table: 304,
    object_type: 360,
    length: 552,
    text_state: 544,
    ascii_text: 560,
    bytes: 528,
};

const PYTHON_3_14: Offsets = Offsets {
    next_thread: 192,
    thread_id: 224,
    top_frame: 208,
    caller: 256,
    code: 264,
    instruction: 272,
    owner: 288,
    bytecode: 384,
    frame_in_c_frame: 0,
    bytecode_index: 304,
    bytecode_copies: 392,
    file: 320,
    function: 328,
    first_line: 352,
    line_table: 344,
    object_type: 408,
    length: 632,
    text_state: 624,
    ascii_text: 640,
    bytes: 608,
};
