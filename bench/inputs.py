"""How many real ONNX models run on made-up inputs? It fetches MiniLM from Hugging Face."""

import collections
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases

from vramark._harness import onnx_model
from vramark._harness.problem import Problem
from vramark._harness.timing import Harness

from .tools import VRAMARK, Line

JOB = {"device": "cpu", "batch": None, "inputs": None, "io_binding": False}
JOB |= {"shapes": [], "values": {"threads": 1}, "provider_options": []}
OUTCOMES = {0: "ran", 1: "got a clear error", 2: "got a raw error"}


def ours(path: str) -> None:
    job = {**JOB, "path": path}
    onnx_model.first_call(onnx_model.load(job), job, Harness(lambda *_: None, 0, 1, "wall", {"notes": []}))


def loads(path: str) -> None:
    onnx_model.load({**JOB, "path": path})


def naive(path: str) -> None:
    """Random floats, and ones for everything else."""
    session, feeds = onnx_model.load({**JOB, "path": path}), {}
    for node in session.get_inputs():
        dtype = np.dtype({"float": "float32"}.get(node.type[7:-1], node.type[7:-1]))
        shape = [size if isinstance(size, int) else 1 for size in node.shape]
        feeds[node.name] = np.asarray(np.random.random(shape) if dtype.kind == "f" else np.ones(shape)).astype(dtype)
    session.run(None, feeds)


def outcome(way: Callable[[str], None], path: str) -> str:
    """Each try has a process of its own, since some inputs crash the runtime."""
    if (pid := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            way(path)
        except Exception as error:
            os._exit(1 if isinstance(error, Problem) else 2)
        os._exit(0)
    return OUTCOMES.get(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), "crashed the runtime")


def run() -> Iterator[Line]:
    real = sorted(map(str, (Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx")))
    real.append(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    command = [VRAMARK, "bench", *real, "--device", "cpu", "--warmup", "0", "--runs", "1", "--json", "-"]
    ran = sum(row["runs"] for row in json.loads(subprocess.run(command, capture_output=True).stdout)["results"])
    yield Line("the onnx package's real graphs, and MiniLM", f"{ran} of {len(real)} ran", ran == len(real) == 10)

    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        counts, path = {way: collections.Counter() for way in (ours, naive, loads)}, f"{folder}/model.onnx"
        for case in collect_testcases(None):
            onnx.save(case.model, path)
            for way, count in counts.items():
                count[outcome(way, path)] += 1
    total, ran = counts[ours].total(), counts[ours]["ran"]
    rest = ", ".join(f"{count} {what}" for what, count in counts[ours].items() if what != "ran")
    figure = f"{ran / total:.1%} ran, against {counts[naive]['ran'] / total:.1%} on naive inputs; {rest}"
    yield Line(f"ONNX's {total} test models, on onnxruntime {onnxruntime.__version__}", figure)
    # The suite runs ahead of the runtime, and no input helps a model that does not load.
    loaded = counts[loads]["ran"]
    figure = f"{ran / loaded:.1%} ran, against {counts[naive]['ran'] / loaded:.1%} on naive inputs"
    yield Line(f"the {loaded} that this runtime loads", figure, ran / loaded > max(0.88, counts[naive]["ran"] / loaded))
