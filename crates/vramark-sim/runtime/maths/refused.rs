//! Libraries that frameworks need in order to load, but whose work is not simulated. Each call says so, and fails.

use std::ffi::c_char;

use crate::entry::*;

const CUFFT_NOT_SUPPORTED: Code = 16;
const CUSPARSE_NOT_SUPPORTED: Code = 10;
const CUPTI_NOT_SUPPORTED: Code = 27;
const NCCL_SYSTEM_ERROR: Code = 2;
const NVJPEG_NOT_SUPPORTED: Code = 9;
const FAILED: Code = 1;
const NCCL_VERSION: i32 = 23_203;

fn not_simulated() -> *const c_char {
    c"not simulated".as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn cusparseGetErrorString() -> *const c_char {
    not_simulated()
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclGetErrorString() -> *const c_char {
    not_simulated()
}

#[unsafe(no_mangle)]
pub extern "C" fn ncclGetLastError() -> *const c_char {
    not_simulated()
}

fn status(outcome: Outcome) -> Code {
    outcome.err().unwrap_or(0)
}

export! { status;
    fn cuptiGetResultString(_result: Code, text: *mut *const c_char) {
        out(text, not_simulated())
    }
    fn ncclGetVersion(version: *mut i32) {
        out(version, NCCL_VERSION)
    }
}

refuse! { CUFFT_NOT_SUPPORTED;
    cufftCreate cufftDestroy cufftSetAutoAllocation cufftSetStream cufftSetWorkArea cufftXtExec cufftXtMakePlanMany
}

refuse! { CUPTI_NOT_SUPPORTED;
    cuptiActivityDisable cuptiActivityEnable cuptiActivityEnableCudaEventDeviceTimestamps cuptiActivityEnableDriverApi
    cuptiActivityEnableRuntimeApi cuptiActivityFlushAll cuptiActivityGetNextRecord cuptiActivityGetNumDroppedRecords
    cuptiActivityPopExternalCorrelationId cuptiActivityPushExternalCorrelationId cuptiActivityRegisterCallbacks
    cuptiActivityRegisterTimestampCallback cuptiActivitySetAttribute cuptiEnableCallback cuptiEnableDomain
    cuptiFinalize cuptiGetCallbackName cuptiGetVersion cuptiSubscribe cuptiUnsubscribe
}

refuse! { CUSPARSE_NOT_SUPPORTED;
    cusparseCbsrmm cusparseCbsrmv cusparseCbsrsm2_analysis cusparseCbsrsm2_bufferSize cusparseCbsrsm2_solve
    cusparseCbsrsv2_analysis cusparseCbsrsv2_bufferSize cusparseCbsrsv2_solve cusparseCcsrgeam2
    cusparseCcsrgeam2_bufferSizeExt cusparseCooSetStridedBatch cusparseCreate cusparseCreateBsrsm2Info
    cusparseCreateBsrsv2Info cusparseCreateCoo cusparseCreateCsr cusparseCreateDnMat cusparseCreateDnVec
    cusparseCreateIdentityPermutation cusparseCreateMatDescr cusparseCsrSetPointers cusparseCsrSetStridedBatch
    cusparseDbsrmm cusparseDbsrmv cusparseDbsrsm2_analysis cusparseDbsrsm2_bufferSize cusparseDbsrsm2_solve
    cusparseDbsrsv2_analysis cusparseDbsrsv2_bufferSize cusparseDbsrsv2_solve cusparseDcsrgeam2
    cusparseDcsrgeam2_bufferSizeExt cusparseDestroy cusparseDestroyBsrsm2Info cusparseDestroyBsrsv2Info
    cusparseDestroyDnMat cusparseDestroyDnVec cusparseDestroyMatDescr cusparseDestroySpMat
    cusparseDnMatSetStridedBatch cusparseGetProperty cusparseLtDenseDescriptorInit cusparseLtInit
    cusparseLtMatDescriptorDestroy cusparseLtMatmul cusparseLtMatmulAlgGetAttribute cusparseLtMatmulAlgSelectionInit
    cusparseLtMatmulAlgSetAttribute cusparseLtMatmulDescSetAttribute cusparseLtMatmulDescriptorInit
    cusparseLtMatmulGetWorkspace cusparseLtMatmulPlanDestroy cusparseLtMatmulPlanInit cusparseLtMatmulSearch
    cusparseLtSpMMACompress2 cusparseLtSpMMACompressedSize2 cusparseLtStructuredDescriptorInit cusparseSDDMM
    cusparseSDDMM_bufferSize cusparseSDDMM_preprocess cusparseSbsrmm cusparseSbsrmv cusparseSbsrsm2_analysis
    cusparseSbsrsm2_bufferSize cusparseSbsrsm2_solve cusparseSbsrsv2_analysis cusparseSbsrsv2_bufferSize
    cusparseSbsrsv2_solve cusparseScsrgeam2 cusparseScsrgeam2_bufferSizeExt cusparseSetMatDiagType
    cusparseSetMatFillMode cusparseSetMatIndexBase cusparseSetMatType cusparseSetPointerMode cusparseSetStream
    cusparseSpGEMM_compute cusparseSpGEMM_copy cusparseSpGEMM_createDescr cusparseSpGEMM_destroyDescr
    cusparseSpGEMM_workEstimation cusparseSpMM cusparseSpMM_bufferSize cusparseSpMV cusparseSpMV_bufferSize
    cusparseSpMatGetSize cusparseSpMatSetAttribute cusparseSpSM_analysis cusparseSpSM_bufferSize
    cusparseSpSM_createDescr cusparseSpSM_destroyDescr cusparseSpSM_solve cusparseSpSV_analysis
    cusparseSpSV_bufferSize cusparseSpSV_createDescr cusparseSpSV_destroyDescr cusparseSpSV_solve
    cusparseXbsrsm2_zeroPivot cusparseXbsrsv2_zeroPivot cusparseXcoo2csr cusparseXcoosortByRow
    cusparseXcoosort_bufferSizeExt cusparseXcsr2coo cusparseXcsrgeam2Nnz cusparseXcsrsort
    cusparseXcsrsort_bufferSizeExt cusparseZbsrmm cusparseZbsrmv cusparseZbsrsm2_analysis cusparseZbsrsm2_bufferSize
    cusparseZbsrsm2_solve cusparseZbsrsv2_analysis cusparseZbsrsv2_bufferSize cusparseZbsrsv2_solve cusparseZcsrgeam2
    cusparseZcsrgeam2_bufferSizeExt
}

refuse! { NCCL_SYSTEM_ERROR;
    ncclAllGather ncclAllGatherConfig ncclAllReduce ncclAllReduceConfig ncclAlltoAll ncclAlltoAllConfig ncclBcast
    ncclBroadcast ncclBroadcastConfig ncclCommAbort ncclCommCount ncclCommDeregister ncclCommDestroy ncclCommFinalize
    ncclCommGetAsyncError ncclCommGetUniqueId ncclCommGrow ncclCommInitAll ncclCommInitRank ncclCommInitRankConfig
    ncclCommInitRankScalable ncclCommMemStats ncclCommRegister ncclCommResume ncclCommRevoke ncclCommShrink
    ncclCommSplit ncclCommSuspend ncclCommUserRank ncclCommWindowDeregister ncclCommWindowRegister ncclDevCommCreate
    ncclDevCommDestroy ncclGather ncclGatherConfig ncclGetLsaMultimemDevicePointer ncclGetMultimemDeviceLeInfo
    ncclGetPeerDeviceLeInfo ncclGetPeerDevicePointer ncclGetUniqueId ncclGroupEnd ncclGroupSimulateEnd ncclGroupStart
    ncclMemAlloc ncclMemFree ncclPutSignal ncclRecv ncclRedOpCreatePreMulSum ncclRedOpDestroy ncclReduce
    ncclReduceConfig ncclReduceScatter ncclReduceScatterConfig ncclSend ncclSetEncryption ncclSignal ncclWaitSignal
    ncclWinGetUserPtr
}

refuse! { NVJPEG_NOT_SUPPORTED;
    nvjpegBufferDeviceCreate nvjpegBufferPinnedCreate nvjpegCreateEx nvjpegCreateSimple nvjpegDecodeBatched
    nvjpegDecodeBatchedInitialize nvjpegDecodeBatchedSupported nvjpegDecodeJpegDevice nvjpegDecodeJpegHost
    nvjpegDecodeJpegTransferToDevice nvjpegDecodeParamsCreate nvjpegDecodeParamsSetOutputFormat nvjpegDecoderCreate
    nvjpegDecoderStateCreate nvjpegEncodeImage nvjpegEncodeRetrieveBitstreamDevice nvjpegEncoderParamsCreate
    nvjpegEncoderParamsSetQuality nvjpegEncoderParamsSetSamplingFactors nvjpegEncoderStateCreate nvjpegGetImageInfo
    nvjpegJpegStateCreate nvjpegJpegStreamCreate nvjpegJpegStreamParse nvjpegJpegStreamParseHeader
    nvjpegStateAttachDeviceBuffer nvjpegStateAttachPinnedBuffer
}

refuse! { FAILED;
    cuFileBufDeregister cuFileBufRegister cuFileHandleDeregister cuFileHandleRegister cuFileRead cuFileReadAsync
    cuFileWrite cuFileWriteAsync nvshmem_barrier_all nvshmem_free nvshmem_info_get_version nvshmem_init nvshmem_malloc
    nvshmem_ptr nvshmem_selected_device_transport nvshmem_team_n_pes nvshmem_team_split_strided
    nvshmemid_hostlib_finalize nvshmemid_hostlib_init_attr nvshmemid_init_status nvshmemx_alltoallmem_on_stream
    nvshmemx_broadcastmem_on_stream nvshmemx_cumodule_init nvshmemx_get_uniqueid nvshmemx_getmem_on_stream
    nvshmemx_mc_ptr nvshmemx_putmem_on_stream nvshmemx_putmem_signal_on_stream nvshmemx_set_attr_uniqueid_args
    nvshmemx_signal_wait_until_on_stream
}
