"""Puts ONNX Runtime's errors into words: what went wrong, and what to do."""

import os
import re

from .problem import Problem, gist, is_out_of_memory

INSTALL = "pip install 'onnxruntime-gpu[cuda,cudnn]' brings the libraries that it needs"
#: What ONNX Runtime puts before a reason, whichever comes last: a status, or a failed call of NVIDIA's.
PREAMBLE = re.compile(r".*(?:\[ONNXRuntimeError\] : \d+ : \w+ : |(?=\bCU[A-Z]+ failure \d))", re.DOTALL)
#: A place in its source: a file and a line, and then a C++ signature or a function's bare name.
PLACE = re.compile(r"\S+\.(?:cc|cpp|h|cu):\d+ (?:[^()]*::[^()]*\([^()]*\)(?: const)?|operator\(\)|\w+) ")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def reason(error: BaseException | str) -> str:
    """The error without the places in ONNX Runtime's source, which are most of its length."""
    text = PREAMBLE.sub("", COLOUR.sub("", str(error)), count=1)
    return gist(PLACE.sub("", text).partition(" ; GPU=")[0])


def of_the_machine(error: Exception) -> Problem | None:
    """A failure that is neither the model's nor the inputs'."""
    text = reason(error)
    if is_out_of_memory(error):
        return Problem("out_of_memory", f"it ran out of memory; try a smaller batch, or allow it more ({text})")
    if re.search(r"cuDNN is unavailable|dlopen failed|LoadLibrary failed|Failed to load library", str(error)):
        return Problem("cpu_fallback", f"a library of NVIDIA's is missing; {INSTALL} ({text})")
    if re.search(r"Invalid device ID|CUDA failure (35|100|101)\b", str(error)):
        return Problem("cpu_fallback", f"CUDA cannot use that GPU here; run `vramark doctor` ({text})")
    return None


def of_loading(path: str, error: Exception) -> Problem:
    text = reason(error)
    with open(path, "rb") as file:
        if file.read(100).lstrip(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
            return Problem("bad_model", "it is a Git LFS pointer, not the model; fetch that with `git lfs pull`")
    if problem := of_the_machine(error):
        return problem
    if "provider option" in text:
        return Problem("bad_input", f"the CUDA provider refuses a --provider-option; check its spelling ({text})")
    if re.match(r"CU[A-Z]+ failure", text):
        return Problem("cpu_fallback", f"ONNX Runtime could not start CUDA; run `vramark doctor` ({text})")
    if any(sign in text.lower() for sign in ("external", "no such file", "file_size", "does not exist")):
        return Problem("bad_model", f"its external data is missing; put the weights' file beside it ({text})")
    if "INVALID_PROTOBUF" in str(error) or "graph was found" in text or os.path.getsize(path) == 0:
        return Problem("bad_model", "it is not an ONNX model, or is cut short; export or download it again")
    return Problem("bad_input", f"this ONNX Runtime cannot load it; try a newer one, or another opset ({text})")


def of_fallback(log: list[str]) -> Problem:
    """For a session that has no CUDA provider although nothing was raised. `log` is what was printed meanwhile."""
    errors = [line for line in log if "[E:onnxruntime" in line] or [line for line in log if "CUDA" in line]
    why = f" ({reason(errors[0])})" if errors else ""
    return Problem(
        "cpu_fallback", f"ONNX Runtime could not load its CUDA provider and fell back to the CPU; {INSTALL}{why}"
    )
