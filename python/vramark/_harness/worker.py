"""One row of `vramark bench`, in a process of its own. The command measures it, and is told what it does."""

import functools
import importlib.util
import inspect
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import Any

from . import onnx_model, pytorch
from .problem import Problem, gist, is_out_of_memory
from .timing import Harness, Mark, wait_for

#: The exit code for Ctrl-C.
INTERRUPTED = 130


def connect() -> tuple[dict[str, Any], Mark]:
    """Takes the job, and keeps standard input and output for talking, out of the model's reach."""
    replies = open(os.dup(0), encoding="utf-8")  # noqa: SIM115
    marks = open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # The command reads the log as UTF-8, and a code page would make the model's own prints fail.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def mark(kind: str, value: object) -> None:
        marks.write(json.dumps({kind: value}, ensure_ascii=False).encode(errors="replace").decode() + "\n")
        marks.flush()
        replies.readline()

    return json.loads(replies.readline()), mark


def _users_error(error: BaseException) -> str:
    """The error, with the first and the last place in the user's own code that it came through."""
    own = str(Path(__file__).parent)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((own, "<"))]
    del frames[1:-1]
    places = [f"\n{frame.filename}:{frame.lineno}: {frame.line}" for frame in frames]
    return f"{type(error).__name__}: {gist(error)}{''.join(places)}"


def _find_function(job: dict[str, Any]) -> Callable[..., object]:
    path = Path(job["path"]).resolve()
    sys.path.insert(0, str(path.parent))
    sys.argv = [job["path"]]
    spec = importlib.util.spec_from_file_location("_model" if path.stem in sys.modules else path.stem, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except ModuleNotFoundError as error:
        remedy = "install it there, or choose another Python with --python"
        raise Problem("bad_model", f"{sys.executable} has no package {error.name}; {remedy}") from None
    except (Exception, SystemExit) as error:
        raise Problem("bad_model", f"it cannot be imported: {_users_error(error)}") from None
    function: Callable[..., object] | None = getattr(module, job["function"], None)
    if not callable(function):
        raise Problem("bad_model", f"it has no function {job['function']}(device, batch)")
    return function


def _check_keywords(function: Callable[..., object], job: dict[str, Any]) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(job["device"], job["batch"], **job["values"])
    except TypeError as error:
        wanted = ", ".join(["device", "batch", *job["values"]])
        remedy = "each --param is a keyword after the first two"
        raise Problem("bad_model", f"it cannot be called as {job['function']}({wanted}): {error}; {remedy}") from None
    except ValueError:
        # Compiled functions need not tell their signature.
        pass


def _load(harness: Harness, load: Callable[[], Any]) -> Any:
    with harness.phase("load"):
        start = perf_counter_ns()
        loaded = load()
        wait_for(None)
        harness.facts["load_ns"] = perf_counter_ns() - start
    return loaded


def _benchmark_function(job: dict[str, Any], harness: Harness) -> None:
    function = _find_function(job)
    _check_keywords(function, job)
    call = _load(harness, functools.partial(function, job["device"], job["batch"] or 1, **job["values"]))
    if not callable(call):
        found = type(call).__name__
        raise Problem("bad_model", f"{job['function']} returned a {found}; return what is to be timed, like a lambda")
    harness.first(call)
    harness.rest(call)


def _benchmark_onnx(job: dict[str, Any], harness: Harness) -> None:
    # Importing is no part of the time to load.
    onnx_model.runtime()
    session = _load(harness, functools.partial(onnx_model.load, job))
    harness.rest(onnx_model.first_call(session, job, harness))


def _as_problem(error: BaseException, device: str) -> Problem:
    if isinstance(error, Problem):
        return error
    if is_out_of_memory(error):
        return Problem("out_of_memory", f"it ran out of memory; try a smaller batch. {_users_error(error)}")
    if device.startswith("cuda") and pytorch.is_cpu_only():
        return Problem("cpu_fallback", "PyTorch is a CPU-only wheel; install a CUDA build")
    return Problem("crashed", _users_error(error))


def main() -> None:
    job, mark = connect()
    facts = job["facts"]
    kind, _, number = job["device"].partition(":")
    clock = "wall" if kind == "cpu" else job["clock"]
    harness = Harness(mark, job["warmup"], job["runs"], clock, facts, int(number) if number else None)
    try:
        if job["function"]:
            _benchmark_function(job, harness)
        else:
            _benchmark_onnx(job, harness)
    except KeyboardInterrupt:
        facts["interrupted"] = True
    except (Exception, SystemExit) as error:
        problem = _as_problem(error, job["device"])
        facts["error"] = {"code": problem.code, "message": str(problem)}
    harness.report()
    sys.stdout.flush()
    # Frameworks can hang or crash on their way out, which says nothing about the model.
    if facts["interrupted"]:
        os._exit(INTERRUPTED)
    os._exit(1 if facts["error"] else 0)
