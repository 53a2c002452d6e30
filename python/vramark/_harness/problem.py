"""Why a benchmark has no result, and whether an error means that memory ran out."""

import functools
import re
from pathlib import Path


class Problem(Exception):
    """Why a benchmark's row has no result, in words for the user.

    `code` is "bad_model" where no row of the model can work, and otherwise "bad_input", "cpu_fallback",
    "out_of_memory" or "crashed".
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@functools.cache
def _phrases() -> list[tuple[str, str]]:
    """Each phrase for running out of memory, after whose memory it means."""
    listed = Path(__file__).with_name("out_of_memory.txt").read_text(encoding="utf-8")
    return re.findall(r"^(\w+) +(.+)$", listed, re.MULTILINE)


def _memory_lacked(error: BaseException) -> set[str]:
    """Any of "gpu", "host" and "either"."""
    text = f"{type(error).__name__}: {error}".lower()
    lacked = {memory for memory, phrase in _phrases() if phrase in text}
    if isinstance(error, MemoryError):
        # CuPy's and PyCUDA's errors are of this class too.
        lacked.add("host" if type(error).__module__.startswith(("builtins", "numpy")) else "either")
    return lacked


def is_out_of_memory(error: BaseException) -> bool:
    return bool(_memory_lacked(error))


def is_out_of_gpu_memory(error: BaseException) -> bool:
    lacked = _memory_lacked(error)
    return bool(lacked) and "host" not in lacked


def gist(error: BaseException | str) -> str:
    """One line of at most 600 characters. A reason often comes last, so a longer one loses its middle."""
    text = " ".join(str(error).split()).rstrip(".")
    return text if len(text) <= 600 else f"{text[:300]} ... {text[-295:]}"
