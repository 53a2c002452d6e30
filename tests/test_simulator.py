"""NVIDIA's own bindings run on the simulated driver unmodified, which keeps it from sharing our misreadings."""

import pytest

from simdriver import GiB, Gpu

BINDINGS = """
import pynvml as nvml
from cuda.bindings import driver as cu
def ok(result):
    assert result[0] == cu.CUresult.CUDA_SUCCESS, result
    return result[-1]
nvml.nvmlInit()
ok(cu.cuInit(0))
gpu = nvml.nvmlDeviceGetHandleByIndex(0)
"""


def test_an_allocation_shows_in_nvml_with_its_context(machine):
    machine(gpus=2).script(
        BINDINGS
        + """
ok(cu.cuCtxSetCurrent(ok(cu.cuDevicePrimaryCtxRetain(0))))
address = ok(cu.cuMemAlloc(GiB))
[entry] = nvml.nvmlDeviceGetComputeRunningProcesses(gpu)
assert (entry.pid, entry.usedGpuMemory) == (os.getpid(), GiB + CONTEXT)
new = nvml.nvmlDeviceGetMemoryInfo(gpu, version=nvml.nvmlMemory_v2)
assert (new.total, new.reserved, new.used) == (24 * GiB, 400 * MiB, GiB + CONTEXT + 32 * MiB)
assert nvml.nvmlDeviceGetMemoryInfo(gpu).used == new.used + new.reserved
assert cu.cuMemGetInfo()[1] == new.free
assert nvml.nvmlDeviceGetComputeRunningProcesses(nvml.nvmlDeviceGetHandleByIndex(1)) == []
assert cu.cuMemAlloc(24 * GiB)[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
ok(cu.cuDevicePrimaryCtxRelease(0))
assert nvml.nvmlDeviceGetComputeRunningProcesses(gpu) == []
assert nvml.nvmlDeviceGetTemperatureV(gpu, nvml.NVML_TEMPERATURE_GPU) == 61
assert nvml.nvmlDeviceGetPciInfo(gpu).busId == "00000000:01:00.0"
"""
    )


def test_mig_instances_have_their_own_handles(machine):
    machine(gpus=[Gpu(mig=[10 * GiB, 5 * GiB])]).script(
        BINDINGS
        + """
with pytest.raises(nvml.NVMLError_NoPermission):
    nvml.nvmlDeviceGetMemoryInfo(gpu)
instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, 1)
assert nvml.nvmlDeviceGetMemoryInfo(instance).total == 5 * GiB
assert nvml.nvmlDeviceGetUUID(instance).startswith("MIG-")
"""
    )


def test_work_is_asynchronous(machine):
    machine().script(
        BINDINGS
        + """
context()
start, end = ok(cu.cuEventCreate(0)), ok(cu.cuEventCreate(0))
ok(cu.cuEventRecord(start, 0)); work(0.5); ok(cu.cuEventRecord(end, 0))
assert cu.cuEventElapsedTime(start, end)[0] == cu.CUresult.CUDA_ERROR_NOT_READY
ok(cu.cuCtxSynchronize())
assert ok(cu.cuEventElapsedTime(start, end)) >= 500
"""
    )


@pytest.mark.parametrize(
    ("mode", "call", "breaks"),
    [
        (0, "cuMemAlloc(MiB)", True),
        (1, "cuMemPoolTrimTo(pool, 0)", True),
        (2, "cuMemAlloc(MiB)", False),
        (2, "cuStreamSynchronize(stream)", True),
        (2, "cuCtxSynchronize()", True),
        (0, "cuMemAllocAsync(MiB, stream)", False),
    ],
)
def test_illegal_calls_break_a_capture(machine, mode, call, breaks):
    machine().script(
        BINDINGS
        + f"""
context()
stream, pool = ok(cu.cuStreamCreate(1)), ok(cu.cuDeviceGetMemPool(0))
ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode({mode})))
assert (cu.{call}[0], cu.cuStreamEndCapture(stream)[0]) == {(900, 901) if breaks else (0, 0)}
"""
    )


def test_edges_are_as_cuda_h_documents_them(machine):
    machine().script(
        BINDINGS
        + """
import ctypes
find = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2
code = find(b"cuInit", ctypes.byref(ctypes.c_void_p()), ok(cu.cuDriverGetVersion()) + 10, ctypes.c_uint64(0), None)
assert code == cu.CUresult.CUDA_ERROR_INVALID_VALUE
context = ok(cu.cuCtxCreate(None, 0, 0))
ok(cu.cuEventSynchronize(ok(cu.cuEventCreate(0))))
ok(cu.cuCtxPushCurrent(context)); ok(cu.cuCtxDestroy(context))
assert cu.cuCtxSynchronize()[0] == cu.CUresult.CUDA_ERROR_CONTEXT_IS_DESTROYED
"""
    )


def test_a_forked_child_cannot_use_cuda(machine):
    machine().script(
        BINDINGS
        + """
context()
if (child := os.fork()) == 0:
    os._exit(cu.cuMemAlloc(MiB)[0])
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == cu.CUresult.CUDA_ERROR_NOT_INITIALIZED
ok(cu.cuMemAlloc(MiB))
"""
    )


@pytest.mark.parametrize(("version", "present"), [("470.256.02", False), ("580.65.06", True)])
def test_old_drivers_really_lack_the_new_calls(machine, version, present):
    machine(version=version).script(f"""
        import ctypes
        library = ctypes.CDLL("libnvidia-ml.so.1")
        for name in ["nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetComputeRunningProcesses_v3"]:
            assert hasattr(library, name) == {present}
    """)
