//! cuDNN's backend API. Every graph has one engine, with no notes, no knobs and no workspace.

use super::OPAQUE;
use super::cudnn::status;
use crate::entry::*;

const HEURISTIC_RESULTS: u32 = 202;
const CONFIG_ENGINE: u32 = 300;
const CONFIG_WORKSPACE_SIZE: u32 = 303;
const CONFIG_SHARED_MEMORY_USED: u32 = 304;
const PLAN_ENGINE_CONFIG: u32 = 401;
const PLAN_WORKSPACE_SIZE: u32 = 402;
const GRAPH_ENGINE_COUNT: u32 = 802;
const ENGINE_GLOBAL_INDEX: u32 = 1301;

export! { status;
    fn cudnnBackendCreateDescriptor(_kind: u32, descriptor: *mut usize) {
        out(descriptor, OPAQUE)
    }
    fn cudnnBackendGetAttribute(
        _descriptor: usize, attribute: u32, _element: u32, room: i64, count: *mut i64, values: *mut i64
    ) {
        // A caller may ask for the count alone, or for the values alone.
        let answer = |found| out(count, found).or(Ok(()));
        match attribute {
            // The caller has made the descriptors that are to receive these.
            HEURISTIC_RESULTS | CONFIG_ENGINE | PLAN_ENGINE_CONFIG => answer(1),
            _ if room == 0 => answer(0),
            CONFIG_WORKSPACE_SIZE | PLAN_WORKSPACE_SIZE | ENGINE_GLOBAL_INDEX => out(values, 0).and(answer(1)),
            CONFIG_SHARED_MEMORY_USED => out(values.cast(), 0i32).and(answer(1)),
            GRAPH_ENGINE_COUNT => out(values, 1).and(answer(1)),
            _ => answer(0),
        }
    }
}

succeed! { cudnnBackendDestroyDescriptor cudnnBackendFinalize cudnnBackendSetAttribute }
