"""Made-up recordings, whose every figure and moment is known, and their pages."""

import json
import subprocess

from support import VRAMARK

GiB = 1 << 30
HOSTILE = """</title></script></style></svg><img src=x onerror=alert(1)>"'><script>alert(2)</script>&lt;"""


def recording(levels, seconds=10, gpus=1, name="Card", more=(), **header):
    """A run that holds `levels`, as (seconds, bytes), on each of its GPUs, beside a neighbour that holds 1 GiB."""
    records = []
    for gpu in range(gpus):
        records.append({"type": "gpu", "gpu": gpu, "index": gpu, "name": name, "total": 16 * GiB, "reserved": 0})
        for at, held in [(-0.5, 0), *levels]:
            entries = [{"pid": 1, "bytes": GiB, "owner": "other"}, {"pid": 2, "bytes": held, "owner": "tree"}]
            used = held + GiB
            records.append({"type": "card", "t": at, "gpu": gpu, "used": used, "free": 16 * GiB - used})
            listed = {"before": used, "after": used, "entries": entries[: 2 if held else 1]}
            records.append({"type": "list", "t": at, "gpu": gpu, **listed})
    records += [{"type": "process", "pid": 2, "name": name}, {"type": "start", "t": 0}, *more]
    records += [{"type": "stop", "t": seconds, "exit_code": 0, "survivors": []}, {"type": "end", "t": seconds}]
    records.sort(key=lambda record: record.get("t", -1))
    timed = [each | {"t": round((each["t"] + 1) * 1e9)} if "t" in each else each for each in records]
    first = {"vramark": 1, "kind": "run", "command": ["python", "infer.py"], "interval_ns": 1000000} | header
    return "".join(json.dumps(line) + "\n" for line in [first, *timed])


def phase(number, name, start, end, parent=None, rank=None):
    """A rank's PID is 10 more than its number."""
    enter = {"type": "enter", "t": start, "id": number, "parent": parent, "name": name}
    if rank is not None:
        enter["caller"] = {"pid": 10 + rank, "place": {"rank": rank, "world_size": None}}
    return [enter, {"type": "leave", "t": end, "id": number}]


def on_gpus(*sizes, more=()):
    """A launcher whose ranks each hold one of `sizes` from 1 s on, on a GPU of their own."""
    records = list(more)
    for gpu, size in enumerate(sizes):
        records.append({"type": "gpu", "gpu": gpu, "index": gpu, "uuid": f"GPU-{gpu}", "total": 80 * GiB})
        for at, held in [(-0.5, 0), (1, size)]:
            entries = [{"pid": 10 + gpu, "bytes": held, "owner": "tree"}] if held else []
            records.append({"type": "card", "t": at, "gpu": gpu, "used": held, "free": 80 * GiB - held})
            records.append({"type": "list", "t": at, "gpu": gpu, "before": held, "after": held, "entries": entries})
    return recording([], gpus=0, more=records)


def benchmark(nanoseconds, **fields):
    times = [{"type": "times", "ns": nanoseconds[at : at + 5000]} for at in range(0, len(nanoseconds), 5000)]
    bench = {"batch": 1, "clock": "wall", "warmup": 0, "interrupted": False, "versions": {}, "notes": []}
    return [*times, {"type": "bench", **bench, **fields}]


def with_lines(loader="load", weights=GiB):
    """A traced run that has 4 GiB and the weights alive, 1 GiB of cache and 1 GiB of overhead."""
    places = [("main", 30), ("train", 20), (loader, 8 + weights // GiB)]
    frames = [{"function": name, "file": "/app/train.py", "line": line, "own": True} for name, line in places]
    frames.append({"function": "forward", "file": "/venv/site-packages/torch/nn/linear.py", "line": 125})
    frames.append({"function": "backward", "file": "/venv/site-packages/torch/_tensor.py", "line": 647})
    stacks = [{"frames": [0, 1, 3]}, {"frames": [0, 1, 4], "borrowed": True}, {"frames": [0, 2]}]
    held = [{"stack": number, "bytes": size, "allocations": 4} for number, size in enumerate([3 * GiB, GiB, weights])]
    total = 6 * GiB + weights
    counters = {"total": total, "peak": total - GiB, "total_peak": total, "processes": [[2, total]]}
    more = [{"type": "traced", "t": 1, "gpu": 0, **counters}]
    more += [{"type": "frame", "id": number, **frame} for number, frame in enumerate(frames)]
    more += [{"type": "stack", "id": number, **stack} for number, stack in enumerate(stacks)]
    more.append({"type": "holders", "gpu": 0, "view": "tensors", "at_peak": held})
    return recording([(1, total)], more=more, traced=True, lines=True)


def hostile():
    more = [*phase(1, HOSTILE, 1, 9), *benchmark([1000, 2000])]
    return recording([(1, GiB)], name=HOSTILE, more=more, command=[HOSTILE, "w" * 300])


def page_of(folder, *texts, subcommand="report", flags=()):
    names = [f"run{number}.jsonl" for number in range(len(texts))]
    for name, text in zip(names, texts, strict=True):
        (folder / name).write_text(text)
    command = [VRAMARK, subcommand, *names, "--html", "page.html", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 121, 122), done.stderr
    return folder / "page.html"
