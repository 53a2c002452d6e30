//! Finds an instruction's line in a code object's `co_linetable`. An `offset` counts bytes of bytecode.

/// From 3.11 on. An entry's first byte has its top bit set, then four bits for its form and three for its length.
pub fn line_at(table: &[u8], first_line: i32, offset: usize) -> Option<i32> {
    const NO_LINE: u8 = 15;
    let mut line = first_line;
    let mut end = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line = line.wrapping_add(match form {
            10..=12 => i32::from(form) - 10,
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        end += 2 * usize::from((entry[0] & 7) + 1);
        if offset < end {
            return (form != NO_LINE).then_some(line);
        }
    }
    None
}

/// Six bits a byte, the lowest first, while the seventh says that more follow. The lowest bit of all is the sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let number = bytes[..length].iter().rev().fold(0u32, |number, byte| number << 6 | u32::from(byte & 0x3f));
    let size = (number >> 1) as i32;
    if number & 1 == 0 { size } else { -size }
}

/// An entry is a length, and a signed step in lines.
pub fn line_at_in_3_10(table: &[u8], first_line: i32, offset: usize) -> Option<i32> {
    const NO_LINE: i8 = -128;
    let mut line = first_line;
    let mut end = 0;
    for &[length, step] in table.as_chunks().0 {
        let step = step as i8;
        if step != NO_LINE {
            line = line.wrapping_add(step.into());
        }
        end += usize::from(length);
        if offset < end {
            return (step != NO_LINE).then_some(line);
        }
    }
    None
}
