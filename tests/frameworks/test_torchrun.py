"""A real job of two nodes with the gloo backend, on loopback. Each node has two simulated GPUs of its own."""

import sys

from simdriver import CONTEXT_BYTES, GiB
from support import VRAMARK, free_port

WORKER = """
import os, torch, torch.distributed as dist, vramark
from simdriver.client import *

dist.init_process_group("gloo")
rank, local = dist.get_rank(), int(os.environ["LOCAL_RANK"])
if rank == 3:
    context(0)
with vramark.measure("load"):
    alloc(2 * GiB, local); wait_sampled(calls=3000)
with vramark.measure("step"):
    alloc((1 + rank) * GiB, local); wait_sampled(calls=3000)
    dist.all_reduce(total := torch.tensor(rank))
assert total == 6
dist.destroy_process_group()
"""


def test_two_nodes(machine):
    nodes, port, started = [machine(gpus=2), machine(gpus=2)], free_port(), []
    (nodes[0].folder / "train.py").write_text(WORKER)
    for number, node in enumerate(nodes):
        job = ["--nnodes=2", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
        torchrun = [sys.executable, "-m", "torch.distributed.run", *job, f"--node-rank={number}", "train.py"]
        env = {"GLOO_SOCKET_IFNAME": "lo"}
        started.append(node.start(VRAMARK, "run", "-o", f"{number}.jsonl", "--", *torchrun, env=env))
    first, second = (node.finish(process) for node, process in zip(nodes, started, strict=True))
    assert first.code == second.code == 0, first.err + second.err
    assert "rank 1" in first.err and "left there by rank 3" in " ".join(second.err.split())

    result = nodes[0].vramark("report", "0.jsonl", "1.jsonl", "--json=result.json")
    found = [(rank["rank"], rank["gpu_index"], rank["peak_bytes"]) for rank in result.summary["ranks"]]
    assert found == [(rank, rank % 2, (3 + rank) * GiB + CONTEXT_BYTES) for rank in (3, 2, 1, 0)]
    phases = [(p["rank"], p["name"], p["peak_bytes"] - CONTEXT_BYTES) for p in result.summary["results"][1]["phases"]]
    assert phases == [(2, "load", 2 * GiB), (2, "step", 5 * GiB), (3, "load", 2 * GiB), (3, "step", 6 * GiB)]
    assert (result.summary["imbalance_bytes"], result.summary["missing_ranks"]) == (3 * GiB, [])
