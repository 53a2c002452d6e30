//! Host memory that grows for a good reason: a program's imports, the model that it builds, or files that it maps.

use crate::analysis::metrics::Host;
use crate::finding::Leak;
use crate::{Bytes, Nanos};

/// A program has started up by then, even from a slow disk.
const LONGEST_START_UP: Nanos = Nanos::secs(120);
/// Imports load libraries now and then, which shows in this much more of mapped files.
const LEAST_LIBRARIES: Bytes = Bytes::mib(2);
/// A program that holds less has imported no framework, and imports alone take no more than the second.
const LEAST_WITH_A_FRAMEWORK: Bytes = Bytes::mib(96);
const MOST_AFTER_IMPORTS: Bytes = Bytes::mib(1024);
/// A framework's libraries, of which this much is mapped at least, build a model at this pace or faster.
const FRAMEWORK_LIBRARIES: Bytes = Bytes::mib(32);
const BUILDING_IN_A_SECOND: Bytes = Bytes::mib(100);
/// Its modules of plain Python map no library, and take less than this in a row.
const MOST_MODULES: Bytes = Bytes::mib(128);

pub fn explains(rise: &Leak, host: &Host) -> bool {
    let is_early = rise.phase.is_none() && rise.moment(1.0) <= LONGEST_START_UP;
    let held_at = |share| Bytes(host.series.at(rise.moment(share)).unwrap_or_default());
    let has_the_size_of_imports = held_at(0.0) >= LEAST_WITH_A_FRAMEWORK && held_at(1.0) <= MOST_AFTER_IMPORTS;
    let Some(mapped) = &host.mapped else { return is_early && has_the_size_of_imports };

    let mapped_at = |share| mapped.at(rise.moment(share)).map(Bytes);
    let mapped_since = |share| mapped_at(1.0).zip(mapped_at(share)).map(|(end, before)| end - before);
    // A bare interpreter's own libraries come in the first moments, and a leak may follow on their heels.
    let is_importing = mapped_since(if has_the_size_of_imports { 0.0 } else { 0.2 }) >= Some(LEAST_LIBRARIES);
    let has_a_framework = mapped_at(0.0) >= Some(FRAMEWORK_LIBRARIES);
    let is_importing_modules = has_a_framework && rise.growth_bytes < MOST_MODULES;
    let is_building = has_a_framework && rise.bytes_per_second >= BUILDING_IN_A_SECOND.0 as f64;
    let is_mostly_files = mapped_since(0.0) >= Some(rise.growth_bytes.times(0.5));
    is_mostly_files || (is_early && (is_importing || is_importing_modules || is_building))
}
