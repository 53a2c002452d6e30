"""How long NVML and CUDA take to start, and what each NVML call of the sampler and of `query` costs."""

import ctypes
import json
import statistics
import time
from ctypes import byref, c_uint

import card
import pynvml

RECORDS = 256
nvml = ctypes.CDLL("libnvidia-ml.so.1")
answer = ctypes.create_string_buffer(64 * RECORDS)
memory = pynvml.c_nvmlMemory_v2_t(version=pynvml.nvmlMemory_v2)
room = c_uint()
#: What each call takes after the GPU's handle.
ARGUMENTS = {
    "MemoryInfo": [answer],
    "MemoryInfo_v2": [byref(memory)],
    "ComputeRunningProcesses_v3": [byref(room), answer],
    "GraphicsRunningProcesses_v3": [byref(room), answer],
    "MPSComputeRunningProcesses_v3": [byref(room), answer],
    "UtilizationRates": [answer],
    "PowerUsage": [answer],
    "TotalEnergyConsumption": [answer],
    "Temperature": [pynvml.NVML_TEMPERATURE_GPU, answer],
    "CurrentClocksThrottleReasons": [answer],
    "ClockInfo": [pynvml.NVML_CLOCK_SM, answer],
    "EnforcedPowerLimit": [answer],
    "PerformanceState": [answer],
    "FanSpeed": [answer],
    "MigMode": [answer, answer],
    "PciInfo_v3": [answer],
    "Name": [answer, 96],
    "UUID": [answer, 96],
}


def timed(call, *arguments):
    began = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - began, result


def cost(function, arguments):
    """Up to 200 calls, in at most half a second."""
    times = []
    while len(times) < 200 and sum(times) < 0.5:
        room.value = RECORDS
        seconds, code = timed(function, *arguments)
        times.append(seconds)
    return {"code": code, "calls": len(times), "median_seconds": statistics.median(times), "max_seconds": max(times)}


starts = {}
starts["nvmlInit"], _ = timed(pynvml.nvmlInit)
starts["the first handle"], _ = timed(pynvml.nvmlDeviceGetHandleByIndex, 0)
starts["cuInit"], identity = timed(card.identity)
starts["a context"], _ = timed(card.make_context)
handle = pynvml.nvmlDeviceGetHandleByUUID(identity)
calls = {}
for name, arguments in ARGUMENTS.items():
    function = getattr(nvml, f"nvmlDeviceGet{name}", None)
    calls[name] = function and cost(function, [handle, *arguments])
print(json.dumps({"start_seconds": starts, "calls": calls}))
