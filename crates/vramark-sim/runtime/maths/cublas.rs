//! cuBLAS and cuBLASLt.

use std::ffi::c_char;

use super::{Handle, OPAQUE};
use crate::entry::*;
use crate::kernels::{launch, occupy};

const ALLOC_FAILED: Code = 3;
const EXECUTION_FAILED: Code = 13;
const STATUS_NOT_SUPPORTED: Code = 15;
/// A made-up speed, so that a large product takes longer than its launch.
const OPERATIONS_PER_NANOSECOND: u64 = 50_000;

/// `cublasLtMatmulHeuristicResult_t`. All zeros is a success that needs no workspace.
type Heuristic = [u64; 12];

fn status(outcome: Outcome) -> Code {
    match outcome {
        Ok(()) => 0,
        Err(OUT_OF_MEMORY) => ALLOC_FAILED,
        Err(_) => EXECUTION_FAILED,
    }
}

export! { status;
    fn cublasCreate_v2 | cublasLtCreate(handle: *mut *mut Handle) {
        Handle::create(handle)
    }
    fn cublasDestroy_v2 | cublasLtDestroy(handle: *mut Handle) {
        drop(Box::from_raw(handle));
        Ok(())
    }
    fn cublasSetStream_v2(handle: &mut Handle, stream: usize) {
        handle.stream = stream;
        Ok(())
    }
    fn cublasGetMathMode | cublasGetPointerMode_v2(_handle: usize, mode: *mut u32) {
        out(mode, 0)
    }
    fn cublasCgemmStridedBatched | cublasCgemm_v2 | cublasDgemmBatched | cublasDgemmStridedBatched |
        cublasDgemm_v2 | cublasGemmBatchedEx | cublasGemmEx | cublasGemmStridedBatchedEx |
        cublasSgemmBatched | cublasSgemmEx | cublasSgemmStridedBatched | cublasSgemm_v2 |
        cublasZgemmStridedBatched | cublasZgemm_v2(
        handle: &Handle, _transpose_a: u32, _transpose_b: u32, m: u32, n: u32, k: u32
    ) {
        handle.compute()?;
        let operations = (2 * u64::from(m) * u64::from(n)).saturating_mul(k.into());
        occupy(handle.stream, operations / OPERATIONS_PER_NANOSECOND)
    }
    fn cublasCdotc_v2 | cublasCdotu_v2 | cublasCgelsBatched | cublasCgemv_v2 | cublasCgeqrfBatched |
        cublasCgetrfBatched | cublasCgetrsBatched | cublasCtrsmBatched | cublasCtrsm_v2 |
        cublasDdot_v2 | cublasDgeam | cublasDgelsBatched | cublasDgemv_v2 | cublasDgeqrfBatched |
        cublasDgetrfBatched | cublasDgetriBatched | cublasDgetrsBatched | cublasDotEx |
        cublasDtrsmBatched | cublasDtrsm_v2 | cublasScopy_v2 | cublasSdot_v2 | cublasSgeam |
        cublasSgelsBatched | cublasSgemv_v2 | cublasSgeqrfBatched | cublasSgetrfBatched |
        cublasSgetriBatched | cublasSgetrsBatched | cublasSscal_v2 | cublasStrsmBatched |
        cublasStrsm_v2 | cublasZdotc_v2 | cublasZdotu_v2 | cublasZgelsBatched | cublasZgemv_v2 |
        cublasZgeqrfBatched | cublasZgetrfBatched | cublasZgetrsBatched | cublasZtrsmBatched |
        cublasZtrsm_v2(handle: &Handle) {
        handle.compute()
    }

    fn cublasLtMatmulDescCreate | cublasLtMatmulPreferenceCreate | cublasLtMatrixLayoutCreate |
        cublasLtMatrixTransformDescCreate(descriptor: *mut usize) {
        out(descriptor, OPAQUE)
    }
    fn cublasLtMatmulAlgoGetHeuristic(
        _handle: usize, _operation: usize, _a: usize, _b: usize, _c: usize, _d: usize, _preference: usize,
        _wanted: i32, results: *mut Heuristic, found: *mut i32
    ) {
        out(results, Heuristic::default())?;
        out(found, 1)
    }
    fn cublasLtMatmul(
        _handle: usize, _operation: usize, _alpha: usize, _a: usize, _a_layout: usize, _b: usize, _b_layout: usize,
        _beta: usize, _c: usize, _c_layout: usize, _d: usize, _d_layout: usize, _algorithm: usize, _workspace: usize,
        _workspace_bytes: usize, stream: usize
    ) {
        launch(stream)
    }
}

succeed! {
    cublasSetMathMode cublasSetPointerMode_v2 cublasSetSmCountTarget cublasSetWorkspace_v2
    cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoInit cublasLtMatmulDescDestroy
    cublasLtMatmulDescSetAttribute cublasLtMatmulPreferenceDestroy cublasLtMatmulPreferenceSetAttribute
    cublasLtMatrixLayoutDestroy cublasLtMatrixLayoutSetAttribute cublasLtMatrixTransform
    cublasLtMatrixTransformDescDestroy
}

refuse! { STATUS_NOT_SUPPORTED; cublasLtMatmulAlgoCheck cublasLtMatmulAlgoConfigGetAttribute }

#[unsafe(no_mangle)]
pub extern "C" fn cublasLtGetVersion() -> usize {
    130_400
}

#[unsafe(no_mangle)]
pub extern "C" fn cublasGetStatusName(status: Code) -> *const c_char {
    match status {
        0 => c"CUBLAS_STATUS_SUCCESS",
        ALLOC_FAILED => c"CUBLAS_STATUS_ALLOC_FAILED",
        STATUS_NOT_SUPPORTED => c"CUBLAS_STATUS_NOT_SUPPORTED",
        _ => c"CUBLAS_STATUS_EXECUTION_FAILED",
    }
    .as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn cublasGetStatusString(status: Code) -> *const c_char {
    cublasGetStatusName(status)
}
