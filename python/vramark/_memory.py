"""The layers of a GPU's memory, as they are now."""

import gc
import json
import os
from typing import Any, ClassVar

from . import _native, _nesting
from ._gpus import status
from ._record import Record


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
        used = [gpu for gpu in self.gpus if gpu.process_bytes != 0]
        used = used if any(gpu.process_bytes for gpu in used) else self.gpus
        return "\n".join([*map(_table, used), *self.notes])


def _less(whole: int | None, part: int | None) -> int | None:
    return None if whole is None or part is None else max(0, whole - part)


def _table(gpu: GpuMemory) -> str:
    def size(count: int | None) -> str:
        return "unknown" if count is None else _native.format_size(count)

    rows: list[tuple[str, int | None, int | None]] = [("this process", gpu.process_bytes, None)]
    if gpu.torch_reserved_bytes is not None:
        rows += [
            ("  PyTorch's reserved", gpu.torch_reserved_bytes, gpu.torch_reserved_peak_bytes),
            ("    tensors (allocated)", gpu.torch_allocated_bytes, gpu.torch_allocated_peak_bytes),
            ("    cache", _less(gpu.torch_reserved_bytes, gpu.torch_allocated_bytes), None),
            ("  context and the rest", _less(gpu.process_bytes, gpu.torch_reserved_bytes), None),
        ]
    rows += [
        ("other processes", gpu.others_bytes, None),
        ("whole card, used", gpu.device_used_bytes, None),
        ("driver's reservation", gpu.device_reserved_bytes, None),
        ("free", gpu.device_free_bytes, None),
    ]
    windows = [
        ("shared, this process", gpu.shared_bytes),
        ("Task Manager, dedicated", gpu.device_dedicated_bytes),
        ("Task Manager, shared", gpu.device_shared_bytes),
    ]
    rows += [(name, now, None) for name, now in windows if now is not None]
    label = f"GPU {gpu.index}" + ("" if gpu.mig_index is None else f" MIG {gpu.mig_index}")
    lines = [f"{label}  {_native.printable(gpu.name or '')}  {size(gpu.total_bytes)}"]
    lines += [
        f"  {name:<24}{size(now):>9}" + ("" if peak is None else f"   peak {size(peak)}") for name, now, peak in rows
    ]
    return "\n".join(lines)


def memory() -> Memory:
    """Each GPU's memory now: PyTorch's tensors and cache, the rest of this process, others, reserved and free."""
    from ._harness import cuda, pytorch

    found, counters, driver = status(), pytorch.counters(), cuda.in_use()
    contexts = [driver.uuid(device) or "?" for device in driver.active()] if driver else []
    matched = any(entry["pid"] == os.getpid() for gpu in found["gpus"] for entry in gpu["processes"] or [])
    notes, gpus = [notice["message"] for notice in found["warnings"]], []
    for gpu in found["gpus"]:
        uuid, entries = gpu["uuid"] or "", gpu["processes"] or []
        own = [entry for entry in entries if entry["pid"] == os.getpid()]
        has_context = any(map(uuid.endswith, contexts))
        if not matched and has_context and len(entries) == 1:
            own = entries  # under another namespace's PID
        process = own[0]["used_bytes"] if own else None if gpu["error"] or (has_context and not matched) else 0
        sizes = [entry["used_bytes"] for entry in entries if entry not in own]
        # What the card holds beyond its lists and the driver's own share is some hidden process's.
        unlisted = (gpu["used_bytes"] or 0) - sum(filter(None, [process, *sizes]))
        hidden = process is None or None in sizes or unlisted > (96 if gpu["reserved_bytes"] is not None else 736) << 20
        others = _less(gpu["used_bytes"], process) if hidden else sum(sizes)
        if process is None and not gpu["error"]:
            notes.append(f"The driver does not show this process's memory on GPU {gpu['index']}; see `vramark doctor`.")
        alone = len(found["gpus"]) == 1
        torch: dict[str, Any] = next((c for c in counters if (uuid.endswith(c["uuid"]) if c["uuid"] else alone)), {})
        layers = {key: gpu[key] for key in ("index", "mig_index", "uuid", "name")}
        for kind in ("allocated", "reserved"):
            layers[f"torch_{kind}_bytes"] = torch.get(kind, {}).get("now")
            layers[f"torch_{kind}_peak_bytes"] = torch.get(kind, {}).get("peak")
        shared = own[0]["shared_bytes"] if own else None if gpu["shared_bytes"] is None else process
        layers |= {"process_bytes": process, "shared_bytes": shared, "others_bytes": others}
        for kind in ("used", "reserved", "free", "dedicated", "shared"):
            layers[f"device_{kind}_bytes"] = gpu[f"{kind}_bytes"]
        gpus.append({**layers, "total_bytes": gpu["total_bytes"]})
    return Memory({"gpus": gpus, "notes": notes})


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
