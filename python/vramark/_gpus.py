"""The GPUs as they are now, and which one to use."""

import json
import os
import sys
import warnings
from typing import ClassVar

from . import _native, _units
from ._encoding import printable
from ._errors import NotEnoughMemory
from ._record import Record
from ._sampler import sampler


class GpuProcess(Record):
    """A process on a GPU. If it cannot be seen from here, as in another container, it has only a PID and sizes."""

    pid: int
    name: str | None
    used_bytes: int | None
    shared_bytes: int | None
    user: str | None
    #: Its program and its arguments, with what looks like a secret masked.
    command: list[str] | None
    age_seconds: float | None


class Gpu(Record):
    """A GPU or a MIG instance at one moment. What is unknown is None; `error` says why, if it could not be read."""

    _parts: ClassVar[dict[str, type[Record]]] = {"processes": GpuProcess}
    index: int
    mig_index: int | None
    cuda_index: int | None
    uuid: str | None
    board_uuid: str | None
    name: str | None
    total_bytes: int | None
    reserved_bytes: int | None
    used_bytes: int | None
    free_bytes: int | None
    dedicated_bytes: int | None
    shared_bytes: int | None
    utilization_percent: int | None
    temperature_celsius: int | None
    power_watts: float | None
    compute_mode: str | None
    processes: list[GpuProcess] | None
    error: str | None

    def _repr_html_(self) -> str | None:
        return _GpuList([self])._repr_html_()


class _GpuList(list[Gpu]):
    """An ordinary list, which displays as a table in a notebook."""

    def _repr_html_(self) -> str | None:
        if not self or not all(isinstance(item, Gpu) for item in self):
            return None
        return _native.gpus_html(json.dumps([gpu.to_dict() for gpu in self]))


#: CUDA's order of the GPUs, for each value of CUDA_DEVICE_ORDER.
_orders: dict[str | None, list[str]] = {}


def _ask_cuda() -> list[str] | None:
    """Asks in a helper process, since starting CUDA here would break later forks."""
    import subprocess

    order = os.environ.get("CUDA_DEVICE_ORDER")
    if order not in _orders:
        code = "import sys; sys.path.insert(0, sys.argv[1]); import _native; print(*_native.cuda_uuids())"
        env = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        try:
            if getattr(sys, "frozen", False):
                raise OSError("a frozen program has no interpreter to run")
            command = [sys.executable, "-I", "-S", "-c", code, os.path.dirname(_native.__file__)]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError):
            message = "CUDA did not say how it numbers these GPUs; set CUDA_DEVICE_ORDER=PCI_BUS_ID to be sure"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            return None
        _orders[order] = done.stdout.split()
    return _orders[order]


def warn_if_the_driver_is_broken() -> None:
    if problem := _native.driver_problem(sampler()):
        warnings.warn(printable(problem), RuntimeWarning, stacklevel=3)


def gpus(visible: bool = False) -> list[Gpu]:
    """The GPUs, in nvidia-smi's order; none without a driver. Under MIG, each instance is one.

    visible: only those that CUDA shows to this process, in its order, so that item N is `cuda:N`.
    """
    found = json.loads(_native.status(sampler(), _ask_cuda if visible else None))["gpus"]
    if not found:
        warn_if_the_driver_is_broken()
    if visible:
        found = sorted((gpu for gpu in found if gpu["cuda_index"] is not None), key=lambda gpu: gpu["cuda_index"])
    return _GpuList(map(Gpu, found))


def _takes_a_context(gpu: Gpu) -> bool:
    if gpu.compute_mode == "Exclusive_Process" and any(process.pid != os.getpid() for process in gpu.processes or []):
        return False
    return gpu.error is None and gpu.compute_mode != "Prohibited"


def _free_bytes(gpu: Gpu) -> int:
    if gpu.free_bytes is not None:
        return gpu.free_bytes
    # A GPU without memory of its own shares the host's.
    return _native.available_host_memory() or 0


def pick_device(free: int | str = 0) -> str:
    """The visible GPU with the most free memory, like "cuda:1", or "cpu" if none is usable.

    free: the least that it must have free, in bytes or like "8GiB". If none has, it raises `NotEnoughMemory`.
    """
    from ._harness import pytorch

    needed = _units.size("free", free)
    if pytorch.is_cpu_only():
        return "cpu"
    room = {f"cuda:{gpu.cuda_index}": _free_bytes(gpu) for gpu in gpus(visible=True) if _takes_a_context(gpu)}
    if not room:
        return "cpu"
    best = max(room, key=room.__getitem__)
    if room[best] < needed:
        most, wanted = _native.format_size(room[best]), _native.format_size(needed)
        raise NotEnoughMemory(
            f"no GPU has {wanted} free: {best} has the most, {most}; `vramark` shows who holds the rest"
        )
    return best
