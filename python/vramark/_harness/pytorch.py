"""PyTorch, only where the program has loaded it and has started its CUDA. Nothing here imports or starts either."""

import contextlib
import sys
from typing import Any

from . import cuda


def is_cpu_only() -> bool:
    return getattr(getattr(sys.modules.get("torch"), "version", None), "cuda", True) is None


def started() -> Any:
    """`torch.cuda`, or None. Touching it any earlier would start CUDA."""
    module = getattr(sys.modules.get("torch"), "cuda", None)
    return module if module and hasattr(module, "is_initialized") and module.is_initialized() else None


def devices_in_use(module: Any, driver: cuda.Cuda | None) -> list[int]:
    """Those that have a context. Asking PyTorch about any other may give it one."""
    return driver.active() if driver else list(range(module.device_count()))


def _read(module: Any, device: int) -> dict[str, dict[str, int]]:
    if not hasattr(module, "memory_stats_as_nested_dict"):
        # Packages that put another accelerator in the place of `torch.cuda` need not have it.
        return {
            "allocated": {"now": module.memory_allocated(device), "peak": module.max_memory_allocated(device)},
            "reserved": {"now": module.memory_reserved(device), "peak": module.max_memory_reserved(device)},
        }
    # Those functions each build this, and spend most of their time flattening it.
    stats = module.memory_stats_as_nested_dict(device)
    counts = {kind: stats[f"{kind}_bytes"]["all"] for kind in ("allocated", "reserved")}
    read = {kind: {"now": count["current"], "peak": count["peak"]} for kind, count in counts.items()}
    if requests := stats.get("num_device_alloc"):
        read["taken"] = {"bytes": counts["reserved"]["allocated"], "requests": requests}
    return read


def counters() -> list[dict[str, Any]]:
    """The allocator's counters on each device that it has used."""
    module = started()
    if module is None:
        return []
    driver = cuda.in_use()
    found = []
    # A custom allocator keeps no statistics, and a forked child may not ask. Neither should stop the program.
    with contextlib.suppress(Exception), driver.sparing_captures() if driver else contextlib.nullcontext():
        for device in devices_in_use(module, driver):
            read = _read(module, device)
            if read["reserved"]["peak"] or device == module.current_device():
                found.append({"ordinal": device, "uuid": driver.uuid(device) if driver else None, **read})
    return found


def stream(device: int | None) -> int:
    """The stream that PyTorch's work goes to on a device, or on its current one; otherwise the default stream."""
    module = started()
    return int(module.current_stream(device).cuda_stream) if module else 0
