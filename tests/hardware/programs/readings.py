"""What NVML says about CUDA's first GPU, without vramark."""

import card
import pynvml

pynvml.nvmlInit()
handle = pynvml.nvmlDeviceGetHandleByUUID(card.identity())


def used():
    return pynvml.nvmlDeviceGetMemoryInfo(handle).used


def listed():
    """The sum of the process list. A PID may be another namespace's, so none is picked out."""
    return sum(entry.usedGpuMemory or 0 for entry in pynvml.nvmlDeviceGetComputeRunningProcesses(handle))
