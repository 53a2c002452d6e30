"""Prints, as JSON, whether one framework in this environment can use a GPU. `vramark doctor` runs it."""

import importlib.util
import json
import os
import re
import sys
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def torch() -> dict[str, Any]:
    module = importlib.import_module("torch")
    built = module.version.cuda
    found = {"version": module.__version__, "cuda": built}
    if built is None:
        return {**found, "problem": "it is a CPU-only wheel", "remedy": "Install a CUDA build, as pytorch.org shows"}
    try:
        module.ones(1, device="cuda").add(1).item()
    except Exception as error:
        remedy = f"It is built for CUDA {built}: install a build that suits this driver and GPU, or a newer driver"
        return {**found, "problem": str(error).strip().partition("\n")[0], "remedy": remedy}
    return found


def tiny_model() -> bytes:
    """An ONNX model of one convolution, which needs cuDNN. As protobuf, it does not need the `onnx` package."""

    def field(number: int, *parts: bytes) -> bytes:
        body = b"".join(parts)
        return bytes([number << 3 | 2, len(body)]) + body

    floats = field(2, field(1, b"\x08\x01"))
    node = field(1, field(1, b"x"), field(1, b"x"), field(2, b"y"), field(4, b"Conv"))
    graph = field(7, node, field(2, b"g"), field(11, field(1, b"x"), floats), field(12, field(1, b"y"), floats))
    return b"\x08\x07" + graph + field(8, b"\x10\x0d")


def onnxruntime() -> dict[str, Any]:
    module, cuda = importlib.import_module("onnxruntime"), "CUDAExecutionProvider"
    found = {"version": module.__version__}
    if cuda not in module.get_available_providers():
        remedy = "Uninstall onnxruntime, and install onnxruntime-gpu"
        return {**found, "problem": "it is a CPU-only wheel", "remedy": remedy}
    if hasattr(module, "preload_dlls"):
        module.preload_dlls()
    remedy = "Install the CUDA and cuDNN libraries that it needs: pip install 'onnxruntime-gpu[cuda,cudnn]'"
    try:
        session = module.InferenceSession(tiny_model(), providers=[cuda], enable_fallback=0)
        if cuda not in session.get_providers():
            return {**found, "problem": "it falls back to the CPU", "remedy": remedy}
        session.run(None, {"x": [[[[1.0]]]]})
    except Exception as error:
        # The reason comes last, after places in its source.
        reason = re.split(r" : |\] (?=CU[A-Z]+ failure)", str(error).partition(" ; GPU=")[0])[-1]
        return {**found, "problem": " ".join(reason.split()), "remedy": remedy}
    return found


name, result = sys.argv[1], None
sys.path[:] = [folder for folder in sys.path if folder]
if importlib.util.find_spec(name):
    try:
        result = {"torch": torch, "onnxruntime": onnxruntime}[name]()
    except Exception as error:
        result = {"problem": f"{type(error).__name__}: {error}".partition("\n")[0], "remedy": "Reinstall it"}
print("\n" + json.dumps(result))
