"""The layers of a GPU's memory, as they are now."""

import gc
import json
from typing import ClassVar

from . import _native, _nesting
from ._encoding import printable
from ._gpus import warn_if_the_driver_is_broken
from ._record import Record
from ._sampler import sampler


class GpuMemory(Record):
    """One GPU's layers. The first three are within `process_bytes`. What is unknown is None."""

    index: int
    mig_index: int | None
    uuid: str | None
    name: str | None
    torch_allocated_bytes: int | None
    torch_allocated_peak_bytes: int | None
    torch_reserved_bytes: int | None
    torch_reserved_peak_bytes: int | None
    process_bytes: int | None
    #: On Windows, system memory that the process holds through the GPU, beside `process_bytes`.
    shared_bytes: int | None
    others_bytes: int | None
    device_used_bytes: int | None
    device_reserved_bytes: int | None
    device_free_bytes: int | None
    #: On Windows, the whole adapter as Task Manager shows it.
    device_dedicated_bytes: int | None
    device_shared_bytes: int | None
    total_bytes: int | None


class Memory(Record):
    """What `memory` returns. It prints as a table."""

    _parts: ClassVar[dict[str, type[Record]]] = {"gpus": GpuMemory}
    gpus: list[GpuMemory]
    #: Why there are no GPUs, or figures are missing.
    notes: list[str]

    def __repr__(self) -> str:
        return printable(_native.memory_text(json.dumps(self._data())))


def memory() -> Memory:
    """Each GPU's memory now: PyTorch's tensors and cache, the rest of this process, others, reserved and free."""
    from ._harness import cuda, pytorch

    driver = cuda.in_use()
    contexts = [uuid for device in driver.active() if (uuid := driver.uuid(device))] if driver else []
    found = json.loads(_native.memory(sampler(), contexts, json.dumps(pytorch.counters())))
    if not found["gpus"]:
        warn_if_the_driver_is_broken()
    return Memory(found)


def reset_memory() -> None:
    """Collects garbage. If PyTorch is using CUDA, it also empties its cache and resets its statistics."""
    from ._harness import cuda, pytorch

    gc.collect()
    if module := pytorch.started():
        devices = pytorch.devices_in_use(module, cuda.in_use())

        def tell_running_blocks() -> None:
            for entry in _nesting.outer():
                entry.block.mark(json.dumps({"torch": pytorch.counters()}))

        # They would otherwise lose the peaks so far, and count on from totals that are gone.
        tell_running_blocks()
        module.empty_cache()
        for device in devices:
            module.reset_accumulated_memory_stats(device)
        tell_running_blocks()
        for device in devices:
            module.reset_peak_memory_stats(device)
