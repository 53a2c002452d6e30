"""How much GPU memory does a program need, and how fast does it run?

Importing this package touches no driver and no framework.
"""

from . import _native
from ._bench import Benchmark, Comparison, Latency, bench
from ._errors import BudgetExceeded, BudgetWarning, Error, NotEnoughMemory, UsageError, WriteError
from ._gpus import Gpu, GpuProcess, gpus, pick_device
from ._measure import Measurement, measure
from ._memory import GpuMemory, Memory, memory, reset_memory
from ._query import Monitor, query
from ._summary import (
    Allocation,
    Budget,
    GpuSummary,
    Leak,
    LeakingLine,
    LeakingPhase,
    Line,
    Notice,
    Phase,
    ProcessPeak,
    RankPeak,
    Refusal,
    Sampling,
    Shortage,
    Summary,
    TorchPeaks,
)

__version__: str = _native.VERSION


def load_ipython_extension(shell: object) -> None:
    """Adds the `%%vramark` magic. `%load_ext vramark` calls this."""
    from . import _notebook

    _notebook.register(shell)


__all__ = [
    "Allocation",
    "Benchmark",
    "Budget",
    "BudgetExceeded",
    "BudgetWarning",
    "Comparison",
    "Error",
    "Gpu",
    "GpuMemory",
    "GpuProcess",
    "GpuSummary",
    "Latency",
    "Leak",
    "LeakingLine",
    "LeakingPhase",
    "Line",
    "Measurement",
    "Memory",
    "Monitor",
    "NotEnoughMemory",
    "Notice",
    "Phase",
    "ProcessPeak",
    "RankPeak",
    "Refusal",
    "Sampling",
    "Shortage",
    "Summary",
    "TorchPeaks",
    "UsageError",
    "WriteError",
    "bench",
    "gpus",
    "measure",
    "memory",
    "pick_device",
    "query",
    "reset_memory",
]
