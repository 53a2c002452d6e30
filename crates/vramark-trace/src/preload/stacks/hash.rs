//! A quick hash, by which a process recognises a stack that it has seen before.

const ODD: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xd1b5_4a32_d192_ed03];

#[inline]
pub fn mix(first: u64, second: u64) -> u64 {
    let product = u128::from(first ^ ODD[0]) * u128::from(second ^ ODD[1]);
    product as u64 ^ (product >> 64) as u64
}

/// No chunk waits for the one before it, so the processor can work on several at once.
#[inline]
pub fn of_bytes(bytes: &[u8]) -> u64 {
    let Some(last) = bytes.last_chunk::<16>() else {
        let short = bytes.iter().fold(1u128, |short, &byte| short << 8 | u128::from(byte));
        return mix(short as u64, (short >> 64) as u64);
    };
    let mut hash = bytes.len() as u64;
    let mut place = 0u64;
    let mut add = |chunk: &[u8; 16]| {
        let chunk = u128::from_ne_bytes(*chunk);
        place = place.wrapping_add(ODD[1]);
        hash = hash.wrapping_add(mix(chunk as u64 ^ place, (chunk >> 64) as u64));
    };
    bytes.as_chunks().0.iter().for_each(&mut add);
    add(last);
    hash
}
