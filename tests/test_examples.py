"""The examples that need no PyTorch."""

import sys
from pathlib import Path

import onnx

from support import ROOT


def test_an_onnx_session(machine):
    here, model = machine(), Path(onnx.__file__).parent / "backend/test/data/light/light_squeezenet.onnx"
    assert "calls a second" in here.finish(here.start(sys.executable, ROOT / "examples/onnx_session.py", model)).out


def test_logging_gpus(machine):
    here = machine(gpus=2)
    lines = here.finish(here.start(sys.executable, ROOT / "examples/log_gpus.py")).out.splitlines()
    assert len(lines) >= 5 and lines[2].endswith(",1,32,84,32")
