//! Exit codes. Of those that apply, the first one here wins, after a failed command's own.

use vramark_core::Verdict;
use vramark_core::doubt::BlindSpot;
use vramark_core::summary::Summary;

use crate::options::FailOnLeak;
use crate::terminal;

pub const CANNOT_EXECUTE: i32 = 126;
pub const NOT_FOUND: i32 = 127;
pub const FAILED: i32 = 125;
pub const NO_GPU: i32 = 123;
pub const EXCEEDED: i32 = 121;
pub const INCONCLUSIVE: i32 = 122;

/// As a shell reports a death by signal N: this plus N.
pub const SIGNAL_BASE: i32 = 128;
pub const INTERRUPTED: i32 = SIGNAL_BASE + 2;

pub fn first_of(codes: impl IntoIterator<Item = i32>) -> i32 {
    let order = [FAILED, NO_GPU, EXCEEDED, INCONCLUSIVE, 0];
    codes.into_iter().min_by_key(|code| order.iter().position(|known| known == code)).unwrap_or(0)
}

/// The code for what was asked of a program: its limit, and its budget.
pub fn for_summary(summary: &Summary) -> i32 {
    if summary.blind_spots.contains(&BlindSpot::LimitNotEnforced) {
        return FAILED;
    }
    for_verdict(summary.budget.map(|budget| budget.verdict))
}

/// Tells the user what could not be looked at.
pub fn for_leaks(summary: &Summary, asked: FailOnLeak) -> i32 {
    if !asked.fail_on_leak {
        return 0;
    }
    if summary.leaks().next().is_some() {
        return EXCEEDED;
    }
    if summary.seconds.is_none() || summary.peak_bytes.or(summary.host_peak_bytes).is_none() {
        terminal::complain("--fail-on-leak could not be judged: it needs figures for memory, and their times");
        return INCONCLUSIVE;
    }
    if summary.peak_bytes.is_none() {
        terminal::complain("--fail-on-leak looked only at host memory, since no GPU gave a figure");
    }
    0
}

pub fn for_verdict(verdict: Option<Verdict>) -> i32 {
    match verdict {
        Some(Verdict::Fail) => EXCEEDED,
        Some(Verdict::Inconclusive) => INCONCLUSIVE,
        Some(Verdict::Pass) | None => 0,
    }
}
