//! The structures of cuda.h that the hooks read.

/// `CUmemLocation`
#[repr(C)]
pub struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    pub fn device(&self) -> Option<i32> {
        match self.kind {
            1 => Some(self.id),
            // A locality domain, whose first byte is its device.
            6 => Some(self.id.to_ne_bytes()[0].into()),
            _ => None,
        }
    }
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`
#[repr(C)]
pub struct Instantiation {
    pub flags: u64,
    pub upload_stream: usize,
    failed_node: usize,
    pub result: u32,
}

/// The start of `CUmemPoolProps` and of `CUmemAllocationProp`.
#[repr(C)]
pub struct Properties {
    pub kind: u32,
    handle_types: u32,
    pub location: Location,
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
pub struct Array2d {
    size: [u64; 2],
    format: u32,
    channels: u32,
}

impl Array2d {
    pub fn bytes(&self) -> u64 {
        let [width, height] = self.size;
        Array { size: [width, height, 0], format: self.format, channels: self.channels, flags: 0 }.bytes(1)
    }
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[repr(C)]
pub struct Array {
    size: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

impl Array {
    /// An estimate: the driver's padding shows as overhead.
    pub fn bytes(&self, levels: u32) -> u64 {
        const LAYERED_OR_CUBEMAP: u32 = 0x5;
        const WITHOUT_MEMORY: u32 = 0xc0;
        let bits = match self.format {
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 16 * u64::from(self.channels),
            0x03 | 0x0a | 0x20 => 32 * u64::from(self.channels),
            // Block-compressed formats, for all channels together.
            0x91 | 0x92 | 0x97 | 0x98 => 4,
            0x93..=0x9e => 8,
            // YUV formats, likewise.
            0x53 | 0x59 | 0xb0 => 12,
            0x55 | 0x5b | 0xa2 | 0xa5 => 16,
            0x54 | 0x57 | 0x5a | 0x5d | 0x9f | 0xa1 | 0xb2 | 0xb4 => 24,
            0x56 | 0x5c | 0xa3 | 0xa4 | 0xa6..=0xa9 => 32,
            0x58 | 0x5e | 0xb3 | 0xb5 => 48,
            0xb1 => 64,
            _ => 8 * u64::from(self.channels),
        };
        let [width, height, depth] = self.size;
        // Each level halves the sides, but not the number of layers.
        let level_bytes = |level: u32| {
            let depth = if self.flags & LAYERED_OR_CUBEMAP == 0 { depth >> level } else { depth };
            let sides = [width >> level, height >> level, depth];
            sides.iter().fold(bits, |bits, &side| bits.saturating_mul(side.max(1))) / 8
        };
        // No level is smaller than one element.
        let longest_side = width.max(height).max(depth).max(1);
        let levels = levels.clamp(1, longest_side.ilog2() + 1);
        if self.flags & WITHOUT_MEMORY == 0 { (0..levels).map(level_bytes).fold(0, u64::saturating_add) } else { 0 }
    }
}
