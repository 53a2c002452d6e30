"""The latency and GPU memory of your own ONNX Runtime session: python examples/onnx_session.py MODEL.onnx"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

import vramark

on_gpu = vramark.pick_device() != "cpu" and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
session = onnxruntime.InferenceSession(sys.argv[1], providers=[provider], enable_fallback=0)
shapes = {each.name: [size if isinstance(size, int) else 1 for size in each.shape] for each in session.get_inputs()}
feeds = {name: np.random.rand(*shape).astype(np.float32) for name, shape in shapes.items()}

print(vramark.bench(lambda: session.run(None, feeds), name=session.get_providers()[0]))
