"""The summary of a measurement. Sizes are bytes, times are seconds, and what is unknown is None."""

from collections.abc import Iterator
from typing import Any, ClassVar

from ._record import Record


class ProcessPeak(Record):
    pid: int
    rank: int | None
    name: str | None
    peak_bytes: int


class TorchPeaks(Record):
    """PyTorch's own counters. A peak is exact where its bound is the same."""

    allocated_peak_bytes: int
    allocated_peak_at_most_bytes: int | None
    reserved_peak_bytes: int
    reserved_peak_at_most_bytes: int | None


class Line(Record):
    """A source line that held memory, under `--lines`. What no line of yours asked for has no `file`."""

    file: str | None
    line: int | None
    function: str | None
    bytes: int
    allocations: int
    borrowed_bytes: int
    fingerprint: int | None


class LeakingLine(Line):
    steps: int | None


class RankPeak(Record):
    _parts: ClassVar[dict[str, type[Record]]] = {"lines": Line}
    rank: int
    peak_bytes: int
    live_peak_bytes: int | None
    lines: list[Line]


class Allocation(Record):
    bytes: int
    kind: str
    pid: int


class Refusal(Record):
    bytes: int
    held_bytes: int
    pid: int
    by: str
    at_seconds: float | None
    phase: str | None


class Shortage(Record):
    """How things stood when the program ran out of memory. Growth counts from the start."""

    _parts: ClassVar[dict[str, type[Record]]] = {"lines": Line}
    sign: str
    gpu_guessed: bool
    rank: int | None
    at_seconds: float
    phase: str | None
    held_bytes: int
    held_at_most_bytes: int | None
    capacity_bytes: int | None
    others_bytes: int | None
    free_bytes: int | None
    refused_bytes: int | None
    growth_bytes: int
    others_growth_bytes: int | None
    grower_pid: int | None
    lines: list[Line]


class LeakingPhase(Record):
    """A phase that started higher each time."""

    name: str
    rank: int | None
    calls: int
    bytes_per_call: int
    in_tensors: bool


class Leak(Record):
    """A steady rise of the memory in use, which was never given back."""

    _parts: ClassVar[dict[str, type[Record]]] = {"phase": LeakingPhase}
    growth_bytes: int
    bytes_per_second: float
    from_seconds: float
    over_seconds: float
    full_in_seconds: float | None
    phase: LeakingPhase | None


class GpuSummary(Record):
    """What the program held on one GPU or MIG instance. Names with `device_` describe the whole card."""

    _parts: ClassVar[dict[str, type[Record]]] = {
        "processes": ProcessPeak,
        "ranks": RankPeak,
        "largest_allocations": Allocation,
        "refusals": Refusal,
        "out_of_memory": Shortage,
        "leak": Leak,
        "lines": Line,
        "leaking_lines": LeakingLine,
        "torch": TorchPeaks,
    }
    index: int
    mig_index: int | None
    uuid: str | None
    name: str | None
    total_bytes: int | None
    method: str | None
    peak_bytes: int | None
    peak_at_most_bytes: int | None
    peak_at_seconds: float | None
    peak_phase: str | None
    traced_peak_bytes: int | None
    overhead_bytes: int | None
    managed_peak_bytes: int | None
    largest_allocations: list[Allocation]
    refusals: list[Refusal]
    live_peak_bytes: int | None
    cache_bytes: int | None
    lines_view: str | None
    lines: list[Line]
    start_bytes: int | None
    end_bytes: int | None
    growth_bytes: int | None
    dedicated_peak_bytes: int | None
    shared_peak_bytes: int | None
    spilled_bytes: int | None
    others_peak_bytes: int | None
    other_processes: int | None
    candidate_processes: int | None
    device_peak_bytes: int | None
    device_reserved_bytes: int | None
    device_dedicated_peak_bytes: int | None
    device_shared_peak_bytes: int | None
    min_free_bytes: int | None
    device_utilization_percent: float | None
    device_power_watts: float | None
    device_energy_joules: float | None
    device_peak_temperature_celsius: int | None
    device_throttle_reasons: list[str] | None
    torch: TorchPeaks | None
    processes: list[ProcessPeak]
    ranks: list[RankPeak]
    out_of_memory: Shortage | None
    leak: Leak | None
    leaking_lines: list[LeakingLine]


class Phase(Record):
    """All the inner blocks of one name."""

    name: str
    rank: int | None
    calls: int
    seconds: float
    peak_bytes: int | None
    peak_at_most_bytes: int | None
    torch: TorchPeaks | None
    phases: list["Phase"]


Phase._parts = {"phases": Phase, "torch": TorchPeaks}


class Sampling(Record):
    samples: int
    interval_seconds: float | None
    longest_gap_seconds: float | None


class Budget(Record):
    bytes: int
    verdict: str


class Notice(Record):
    """One of a summary's warnings."""

    code: str
    message: str


class Summary(Record):
    _parts: ClassVar[dict[str, type[Record]]] = {
        "torch": TorchPeaks,
        "host_leak": Leak,
        "gpus": GpuSummary,
        "phases": Phase,
        "sampling": Sampling,
        "budget": Budget,
        "warnings": Notice,
    }
    schema: int
    kind: str
    name: str | None
    command: list[str] | None
    host: str | None
    rank: int | None
    world_size: int | None
    worker_ranks: list[int]
    started_unix_seconds: float | None
    driver_version: str | None
    complete: bool
    exit_code: int | None
    exception: str | None
    seconds: float
    seen_on_gpu: bool
    peak_bytes: int | None
    peak_at_most_bytes: int | None
    growth_bytes: int | None
    all_gpus_peak_bytes: int | None
    host_peak_bytes: int | None
    host_leak: Leak | None
    torch: TorchPeaks | None
    gpus: list[GpuSummary]
    phases: list[Phase]
    sampling: Sampling
    budget: Budget | None
    limit_bytes: int | None
    warnings: list[Notice]

    def metrics(self, prefix: str = "") -> dict[str, float]:
        """The known figures, flat, for W&B or TensorBoard: `peak_bytes`, `gpu0/peak_bytes`, `phase/load/seconds`."""
        data = self._data()
        flat = dict(_figures(data, prefix, phase_label="phase/"))
        for gpu in data["gpus"]:
            instance = "" if gpu["mig_index"] is None else f".{gpu['mig_index']}"
            flat.update(_figures(gpu, f"{prefix}gpu{gpu['index']}{instance}/"))
        return flat


_NOT_FIGURES = {"schema", "started_unix_seconds", "index", "mig_index", "exit_code", "rank", "world_size"}


def _figures(data: dict[str, Any], prefix: str, phase_label: str = "") -> Iterator[tuple[str, float]]:
    for key, value in data.items():
        if type(value) in (int, float) and key not in _NOT_FIGURES:
            yield prefix + key, value
    if data.get("torch"):
        yield from _figures(data["torch"], f"{prefix}torch/")
    for phase in data.get("phases", []):
        yield from _figures(phase, f"{prefix}{phase_label}{phase['name']}/")
