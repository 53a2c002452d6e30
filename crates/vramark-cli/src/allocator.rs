//! Keeps the command's resident memory level through a long run.

/// Once glibc has freed a large buffer, it takes later ones of that size from its heaps, which then fragment and grow.
/// A threshold that has been set stays where it is.
pub fn give_back_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and there is no other thread yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}
