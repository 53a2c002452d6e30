"""Runs an ONNX model through the user's own ONNX Runtime."""

import functools
import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from . import onnx_errors, onnx_placement
from .problem import Problem, gist
from .timing import Call, Harness

CUDA = "CUDAExecutionProvider"
COPIES_TIMED = "Copies from and to the host are timed; --io-binding leaves them out."
COPIES_LEFT_OUT = "Inputs and outputs stay on the device: host copies are not timed."


def runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        return importlib.import_module("onnxruntime")
    except ImportError as error:
        remedy = "install onnxruntime-gpu (or onnxruntime) there, or choose another with --python"
        raise Problem("bad_model", f"{sys.executable} cannot import onnxruntime ({gist(error)}); {remedy}") from None


def _native_log(action: Callable[[], object]) -> list[str]:
    """What ONNX Runtime writes to standard error meanwhile."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            action()
        finally:
            os.dup2(original, 2)
            os.close(original)
        log.seek(0)
        return log.read().decode(errors="replace").splitlines()


def load(job: dict[str, Any]) -> Any:
    ort = runtime()
    kind, _, number = job["device"].partition(":")
    provider = "CPUExecutionProvider"
    settings = {}
    if kind == "cuda":
        if CUDA not in ort.get_available_providers():
            remedy = "uninstall onnxruntime, and install onnxruntime-gpu"
            raise Problem("cpu_fallback", f"onnxruntime {ort.__version__} is a CPU-only wheel; {remedy}")
        provider = CUDA
        settings = {"device_id": number or "0", **dict(job["provider_options"])}
        if hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
    options = ort.SessionOptions()
    options.intra_op_num_threads = job["values"].get("threads", 0)
    if kind == "cuda":
        onnx_placement.start_profile(options)
    providers = [(provider, settings)]
    create = functools.partial(ort.InferenceSession, job["path"], options, providers=providers, enable_fallback=0)
    try:
        session = create()
    except Exception as error:
        raise onnx_errors.of_loading(job["path"], error) from None
    if provider not in session.get_providers():
        # It gives the reason only in its log. The first try was not listened to, since a crash would lose its words.
        del session
        raise onnx_errors.of_fallback(_native_log(create))
    session.disable_fallback()
    return session


def _prepare(session: Any, feeds: dict[str, Any], job: dict[str, Any]) -> Call:
    from .onnx_inputs import PACKED, element_type

    value = runtime().OrtValue
    kind, _, number = job["device"].partition(":")
    packed = {node.name: PACKED[element_type(node)][0] for node in session.get_inputs() if element_type(node) in PACKED}
    for name, onnx_type in packed.items():
        feeds[name] = value.ortvalue_from_numpy_with_onnx_type(feeds[name], onnx_type)
    odd_output = any(f"({kind})" in node.type for node in session.get_outputs() for kind in PACKED)
    if not (job["io_binding"] or odd_output):
        return functools.partial(session.run, None, feeds)

    place = (kind, int(number or 0)) if job["io_binding"] else ("cpu", 0)
    binding = session.io_binding()
    held = {name: feed if name in packed else value.ortvalue_from_numpy(feed, *place) for name, feed in feeds.items()}
    for name, feed in held.items():
        binding.bind_ortvalue_input(name, feed)
    for node in session.get_outputs():
        binding.bind_output(node.name, *place)
    # The values may only borrow their arrays' memory, so both must live as long as the call.
    return lambda _kept=(feeds, held): session.run_with_iobinding(binding)  # type: ignore[misc]


def first_call(session: Any, job: dict[str, Any], harness: Harness) -> Call:
    """Tries made-up inputs until the model takes some, and returns that call."""
    from .onnx_inputs import candidates

    refusal = None
    facts = harness.facts
    for candidate in candidates(session.get_inputs(), job):
        facts["batch"] = candidate.shapes.batch
        try:
            harness.first(call := _prepare(session, candidate.feeds, job))
        except Exception as error:
            if problem := onnx_errors.of_the_machine(error):
                raise problem from None
            refusal = refusal or f"it rejected the inputs {candidate.describe()}: {onnx_errors.reason(error)}"
            continue
        if guesses := [f"{axis.name} = {axis.size}" for axis in candidate.shapes.guesses()]:
            facts["notes"].append(f"Guessed {', '.join(guesses)}; --dim and --shape set them.")
        facts["inputs"] = candidate.inputs
        facts["decisive_guesses"] = candidate.decisive_guesses
        if job["device"] != "cpu":
            facts["cpu_nodes"] = onnx_placement.end_profile(session)
        facts["notes"].append(COPIES_LEFT_OUT if job["io_binding"] else COPIES_TIMED)
        return call
    raise Problem("bad_input", f"{refusal}. Give real ones with --inputs FILE.npz, or sizes with --shape and --dim")
