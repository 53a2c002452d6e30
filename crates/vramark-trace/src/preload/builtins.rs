//! The memory functions that the compiler calls, for this library alone.
//!
//! A sanitiser replaces the C library's. Its own crash while it starts, which is when it calls our `dlsym`, and later
//! report races and unwritten memory, since it sees neither our locks nor our stores.
//!
//! Every access is volatile, or the compiler would turn each loop into a call of the function itself.

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Word(u64);

const WORD: usize = size_of::<Word>();

/// Copies a value that is `at` bytes into both ranges.
unsafe fn copy_one<T>(to: *mut u8, from: *const u8, at: usize) {
    // SAFETY: the caller keeps within both ranges, and `T` needs no alignment.
    unsafe { to.add(at).cast::<T>().write_volatile(from.add(at).cast::<T>().read_volatile()) }
}

unsafe extern "C" fn copy(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    let words = (0..length / WORD).map(|word| word * WORD);
    let last_bytes = length - length % WORD..length;
    // SAFETY: both ranges have `length` bytes. Where they overlap, each byte is read before it is overwritten.
    unsafe {
        if to.cast_const() <= from {
            words.for_each(|at| copy_one::<Word>(to, from, at));
            last_bytes.for_each(|at| copy_one::<u8>(to, from, at));
        } else {
            last_bytes.rev().for_each(|at| copy_one::<u8>(to, from, at));
            words.rev().for_each(|at| copy_one::<Word>(to, from, at));
        }
    }
    to
}

unsafe extern "C" fn fill(to: *mut u8, value: i32, length: usize) -> *mut u8 {
    for at in 0..length {
        // SAFETY: the range has `length` bytes.
        unsafe { to.add(at).write_volatile(value as u8) };
    }
    to
}

unsafe extern "C" fn compare(left: *const u8, right: *const u8, length: usize) -> i32 {
    for at in 0..length {
        // SAFETY: both ranges have `length` bytes.
        let (left, right) = unsafe { (left.add(at).read_volatile(), right.add(at).read_volatile()) };
        if left != right {
            return i32::from(left) - i32::from(right);
        }
    }
    0
}

unsafe extern "C" fn text_length(text: *const u8) -> usize {
    let mut length = 0;
    // SAFETY: a C string ends in a zero.
    while unsafe { text.add(length).read_volatile() } != 0 {
        length += 1;
    }
    length
}

/// Gives a function a C name that the program does not see.
macro_rules! hidden_name {
    ($name:literal, $function:ident) => {
        core::arch::global_asm!(
            concat!(".globl ", $name),
            concat!(".hidden ", $name),
            concat!(".set ", $name, ", {}"),
            sym $function,
        );
    };
}

hidden_name!("memcpy", copy);
hidden_name!("memmove", copy);
hidden_name!("memset", fill);
hidden_name!("memcmp", compare);
hidden_name!("bcmp", compare);
hidden_name!("strlen", text_length);
