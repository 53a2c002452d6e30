"""Reads the words that the libraries share. The layout is `Shared` in src/machine.rs."""

import mmap
import os
from pathlib import Path
from typing import NamedTuple

UNITS = 32
SLOTS = 1024
HEADER_WORDS = 6
SLOT_WORDS = 3 + 3 * UNITS
SIZE = 8 * (HEADER_WORDS + SLOTS * SLOT_WORDS)
#: A mutex for each slot, as `Lives` in src/os/linux.rs has them.
LIVES_SIZE = 64 * SLOTS


class Calls(NamedTuple):
    """NVML's calls from all processes so far."""

    total: int
    card_reads: int
    lists: int
    seconds: float


class State:
    def __init__(self, directory: str | os.PathLike[str]) -> None:
        with open(Path(directory) / "state", "r+b") as file:
            self._words = memoryview(mmap.mmap(file.fileno(), SIZE)).cast("Q")

    def configuration_changed(self) -> None:
        self._words[0] += 1

    def calls(self) -> Calls:
        return Calls(self._words[1], self._words[2], self._words[3], self._words[4] / 1e9)

    def _slots(self) -> list[list[int]]:
        starts = range(HEADER_WORDS, HEADER_WORDS + SLOT_WORDS * min(self._words[5], SLOTS), SLOT_WORDS)
        return [self._words[start : start + SLOT_WORDS].tolist() for start in starts]

    def peaks(self, unit: int) -> dict[int, int]:
        """The most that each process has held on a unit, by PID."""
        return {slot[0]: slot[2 + UNITS + unit] for slot in self._slots()}

    def is_listed(self, pid: int) -> bool:
        """Whether the last process lists showed just what a process holds now."""
        return all(slot[2 : 2 + UNITS] == slot[2 + 2 * UNITS : -1] for slot in self._slots() if slot[0] == pid)
