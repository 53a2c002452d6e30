//! Whether this build can trace.

pub const NEEDS: &str = "--trace, --lines, --limit and fit need Linux with glibc, on x86-64 or 64-bit Arm; WSL2 is one";

pub fn is_available() -> bool {
    !vramark_trace::LIBRARY.is_empty()
}
