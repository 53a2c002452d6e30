"""Every form of every kind of report, against the files in tests/snapshots.

After a change that is meant to show, renew them and read the difference:

    RENEW_SNAPSHOTS=1 pytest tests/test_snapshots.py && git diff tests/snapshots
"""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from recordings import GiB, phase, recording, with_lines

from simdriver import Gpu, MiB
from support import ROOT, VRAMARK, python

SNAPSHOTS = ROOT / "tests" / "snapshots"
GOLDEN = ROOT / "tests" / "golden"
LOGS = ROOT / "tests" / "logs"
PLAIN = {"NO_COLOR": "1"}
COLOR = {"NO_COLOR": "", "CLICOLOR_FORCE": "1"}


def check(name, text):
    path = SNAPSHOTS / name
    text = text.replace("\x1b", "␛")
    if os.environ.get("RENEW_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8"), f"{name} has changed; {__file__} says how to renew it"


class Outline(HTMLParser):
    """A page with a line for each block. Its style, its script and the way that it quotes are left out."""

    INLINE = frozenset(["b", "code", "i", "path", "small", "span", "td", "th", "title"])
    SHARED = frozenset(["meta", "script", "style"])

    def __init__(self, page):
        super().__init__()
        self.text = ""
        self.is_shared = False
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.is_shared = tag in self.SHARED
        if not self.is_shared:
            self.text += "" if tag in self.INLINE else "\n"
            self.text += "<" + " ".join([tag, *(f"{key}='{value}'" for key, value in sorted(attributes))]) + ">"

    def handle_endtag(self, tag):
        if tag not in self.SHARED and tag != "path":
            self.text += f"</{tag}>"

    def handle_data(self, data):
        if not self.is_shared:
            self.text += data.strip("\n").replace("&", "&amp;").replace("<", "&lt;")


def compact(text):
    """JSON with a line for each key, but for lists of plain values."""
    plain_list = re.compile(r"\[[^\[\]{}]*\]")
    return plain_list.sub(lambda found: re.sub(r"\n *", "", found[0]), text)


def traced(at, total, allocated, **more):
    counters = {"total": total, "recent": total, "peak": allocated, "total_peak": total, "total_at_most": total}
    return {"type": "traced", "t": at, "gpu": 0, **counters, **more}


def refused(at, size, held, by):
    return {"type": "refused", "t": at, "gpu": 0, "refusal": {"bytes": size, "held_bytes": held, "pid": 2, "by": by}}


def named(name, text):
    header, records = text.split("\n", 1)
    return json.dumps(json.loads(header) | {"name": name}) + "\n" + records


def ended_with(text, **stop):
    """The recording with another ending."""
    records = [json.loads(line) for line in text.splitlines()]
    return "".join(json.dumps(each | stop if each.get("type") == "stop" else each) + "\n" for each in records)


def under_a_limit():
    context = 300 * MiB
    largest = [{"bytes": 2 * GiB, "kind": "plain", "pid": 2}, {"bytes": GiB, "kind": "pool", "pid": 2}]
    more = [
        traced(1, GiB + context, GiB),
        traced(4, 3 * GiB + context, 3 * GiB, managed_peak=512 * MiB, largest=largest),
        refused(5, 2 * GiB, 3 * GiB + context, "limit"),
        refused(6, 0, 3 * GiB + context, "limit"),
        refused(7, 100 * MiB, 3 * GiB + context, "driver"),
    ]
    return recording([(1, GiB + context), (4, 3 * GiB + context)], more=more, traced=True, limit_bytes=4 * GiB)


def out_of_memory():
    more = [*phase(1, "load", 0.5, 3), *phase(2, "step", 4, 9)]
    more[-1]["out_of_memory"] = True
    return ended_with(recording([(1, 6 * GiB), (5, 15 * GiB - 20 * MiB)], more=more), exit_code=1)


def spill():
    """Windows's counters, while a program fills an 8 GiB card and goes on into system memory."""
    records = [{"vramark": 1, "kind": "run", "command": ["python.exe", "infer.py"], "interval_ns": 1000000}]
    records.append({"type": "gpu", "gpu": 0, "index": 0, "name": "Card", "total": 8392 * MiB, "reserved": 200 * MiB})
    for second, (held, shared) in enumerate([(0, 0), (GiB, GiB), (7 * GiB, GiB), (7 * GiB, 3 * GiB)]):
        at, used = second * 10**9, GiB + held
        entries = [{"pid": 1, "bytes": GiB, "shared": 0, "owner": "other"}]
        if held:
            entries.append({"pid": 2, "bytes": held, "shared": shared, "owner": "tree"})
        listed = {"before": used, "after": used, "entries": entries}
        counters = {"dedicated": used + 50 * MiB, "shared": shared}
        records.append({"type": "card", "t": at, "gpu": 0, "used": used, "free": 8 * GiB - used})
        records.append({"type": "list", "t": at, "gpu": 0, **listed, "counters": counters})
        if second == 0:
            records.append({"type": "start", "t": at})
    records += [{"type": "stop", "t": 4 * 10**9, "exit_code": 0}, {"type": "end", "t": 4 * 10**9}]
    return "".join(json.dumps(each) + "\n" for each in records)


def launcher():
    """Two workers, one of which runs out of memory, under a launcher that has a phase of its own."""
    records = [json.loads(line) for line in (GOLDEN / "v1-job.jsonl").read_text().splitlines()]
    after_start = [each.get("type") for each in records].index("start") + 1
    records[after_start:after_start] = phase(1, "prepare", 8_000_000, 20_000_000)
    return "".join(json.dumps(each) + "\n" for each in records)


def block():
    def torch(at, allocated, reserved):
        counters = {"allocated": {"now": allocated, "peak": allocated}, "reserved": {"now": reserved, "peak": reserved}}
        return {"type": "torch", "t": at, "devices": [{"ordinal": 0, "uuid": None, **counters}]}

    more = [torch(-0.1, 0, 0), *phase(1, "infer", 1, 9), *phase(2, "encode", 2, 4, parent=1)]
    more += [torch(3.9, GiB, 2 * GiB), *phase(3, "<b>=de|code</b>", 5, 8, parent=1), torch(7.9, 2 * GiB, 3 * GiB)]
    text = recording([(-0.2, GiB), (3, 3 * GiB), (6, 4 * GiB)], more=more, kind="block", command=None)
    return ended_with(named("serve", text), exit_code=None, survivors=None, exception="KeyError")


def bench_row(model, batch, milliseconds, error=None):
    times = [round(milliseconds * (1e6 + 1e4 * (call % 3))) for call in range(12)]
    bench = {"device": "cuda:0", "batch": batch, "clock": "cuda_events", "warmup": 3, "error": error}
    bench |= {"load_ns": 800_000_000, "first_ns": 90_000_000, "versions": {"onnxruntime": "1.22.0"}}
    bench["notes"] = ["The input x is random."]
    more = [] if error else [{"type": "times", "t": 9, "ns": times}]
    text = recording([(1, batch * GiB)], more=[*more, {"type": "bench", "t": 9, **bench}], command=None)
    return named(model, text)


def rank(number, size, count):
    more = [*phase(1, "train", 1, 9), *phase(2, "step", 2, 3 + number, parent=1)]
    place = {"rank": number, "world_size": count}
    return recording([(1, GiB), (2.5, size)], more=more, host=f"node{number // 2}", place=place)


def infer(size, seconds):
    return recording(
        [(1, GiB), (3, size), (5, GiB)], seconds, more=[*phase(1, "load", 0.5, 2), *phase(2, "step", 2.5, 6)]
    )


def inputs():
    no_room = {"code": "out_of_memory", "message": "It ran out of GPU memory. Try a smaller batch."}
    no_driver = {"type": "fault", "t": -0.5, "gpu": None, "source": "open", "cause": "no_library", "detail": "absent"}
    return {
        "run.jsonl": (GOLDEN / "v1.jsonl").read_text(),
        "leak.jsonl": (GOLDEN / "v1-leak.jsonl").read_text(),
        "bench.jsonl": (GOLDEN / "v1-bench.jsonl").read_text(),
        "estimate.jsonl": (GOLDEN / "v2-estimate.jsonl").read_text(),
        "sweep.json": (GOLDEN / "v2-sweep.json").read_text(),
        "stream.jsonl": (GOLDEN / "v2-stream.jsonl").read_text(),
        "clean.csv": (LOGS / "clean.csv").read_text(),
        "gaps.csv": (LOGS / "gaps.csv").read_text(),
        "limit.jsonl": under_a_limit(),
        "out-of-memory.jsonl": out_of_memory(),
        "spill.jsonl": spill(),
        "gpus.jsonl": recording([(1, GiB), (4, 2 * GiB)], gpus=2),
        "no-driver.jsonl": recording([], gpus=0, more=[no_driver]),
        "launcher.jsonl": launcher(),
        "block.jsonl": block(),
        "a1.jsonl": bench_row("a.onnx", 1, 2),
        "a4.jsonl": bench_row("a.onnx", 4, 5),
        "b8.jsonl": ended_with(bench_row("b.onnx", 8, 0, no_room), exit_code=1),
        "rank0.jsonl": rank(0, 4 * GiB, 2),
        "rank1.jsonl": ended_with(rank(1, 7 * GiB, 2), exit_code=1),
        **{f"wide{number}.jsonl": rank(number, (2 + number) * GiB, 6) for number in range(5)},
        "lines.jsonl": with_lines(),
        "more-lines.jsonl": with_lines(weights=3 * GiB),
        "old.jsonl": infer(2 * GiB, 8),
        "new.jsonl": infer(3 * GiB, 10),
    }


#: For each kind of report, its arguments.
REPORTS = {
    "run": "report run.jsonl",
    "limit": "report limit.jsonl",
    "out-of-memory": "report out-of-memory.jsonl --budget 8G",
    "lines": "report lines.jsonl",
    "estimate": "report estimate.jsonl",
    "leak": "report leak.jsonl",
    "spill": "report spill.jsonl --budget 8G",
    "gpus": "report gpus.jsonl",
    "no-driver": "report no-driver.jsonl",
    "launcher": "report launcher.jsonl",
    "block": "report block.jsonl",
    "bench": "report bench.jsonl",
    "bench-rows": "report a1.jsonl a4.jsonl b8.jsonl --budget 2G",
    "sweep": "report sweep.json",
    "stream": "report stream.jsonl",
    "history": "report old.jsonl new.jsonl run.jsonl --budget 2.5G",
    "job": "report rank0.jsonl rank1.jsonl --budget 6G",
    "job-wide": "report " + " ".join(f"wide{number}.jsonl" for number in range(5)),
    "comparison": "compare old.jsonl new.jsonl --max-growth 10% --max-slowdown 50%",
    "comparison-bench": "compare a1.jsonl a1.jsonl --max-growth 10%",
    "comparison-lines": "compare lines.jsonl more-lines.jsonl",
    "log": "report clean.csv",
    "log-gaps": "report gaps.csv --budget 8G",
}
#: These differ from their neighbours above only in what they say, which two forms show well enough.
BRIEF = {"stream", "job-wide", "comparison-bench", "comparison-lines", "log-gaps"}


@pytest.fixture(scope="module")
def vramark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, text in inputs().items():
        (folder / name).write_text(text)

    def run(kind, *flags, env=PLAIN):
        command = [VRAMARK, *REPORTS[kind].split(), *flags]
        done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, encoding="utf-8")
        assert done.stderr == ""
        return done

    return run


@pytest.mark.parametrize("kind", REPORTS)
def test_terminal(vramark, kind):
    done = vramark(kind)
    check(f"{kind}.txt", f"{done.stdout}[exit {done.returncode}]\n")


@pytest.mark.parametrize("kind", ["run", "launcher", "block", "bench-rows", "comparison"])
def test_terminal_in_color(vramark, kind):
    check(f"{kind}.color.txt", vramark(kind, env=COLOR).stdout)


@pytest.mark.parametrize("kind", REPORTS)
def test_markdown(vramark, kind):
    check(f"{kind}.md", vramark(kind, "--markdown=-").stdout)


@pytest.mark.parametrize("kind", [kind for kind in REPORTS if kind not in BRIEF])
class TestOtherForms:
    def test_json(self, vramark, kind):
        check(f"{kind}.json", compact(vramark(kind, "--json=-").stdout))

    def test_csv(self, vramark, kind):
        check(f"{kind}.csv", vramark(kind, "--csv=-").stdout)

    def test_html(self, vramark, kind):
        check(f"{kind}.html.txt", Outline(vramark(kind, "--html=-").stdout).text.strip() + "\n")


def without_times(text):
    return re.sub(r"[\d.]+\s+(ns|µs|ms|s|times)\b", "TIME", text)


@pytest.fixture
def busy_machine(machine):
    """Two GPUs, with a neighbour whose PID no real process can have."""
    here = machine(gpus=[Gpu(name="NVIDIA GeForce RTX 4090"), Gpu(values={"temperature": None})])
    here.driver.set_process(5_000_001, 6 * GiB)
    return here


def test_status(busy_machine):
    busy_machine.driver.fault("lost", 1)
    check("status.txt", busy_machine.vramark(env=PLAIN).out)
    check("status.color.txt", busy_machine.vramark(env=COLOR).out)
    check("status.json", compact(busy_machine.vramark("--json=-").out))


def test_memory(busy_machine):
    printed = busy_machine.script("""
        print(vramark.memory(), end="\\n\\n")
        alloc(3 * GiB)
        from vramark._harness import pytorch
        sizes = {"allocated": {"now": GiB, "peak": 2 * GiB}, "reserved": {"now": 3 * GiB, "peak": 3 * GiB}}
        pytorch.counters = lambda: [{"ordinal": 0, "uuid": vramark.gpus()[0].uuid[4:], **sizes}]
        print(vramark.memory(), end="\\n\\n")
        print(json.dumps(vramark.memory().to_dict(), indent=2))
    """)
    check("memory.txt", compact(printed.out))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs the tracer")
@pytest.mark.parametrize(
    ("name", "flags", "code"),
    [
        ("fit", [], "alloc(GiB)\ntry: alloc(64 * MiB)\nexcept CudaError: pass"),
        ("fit-param", ["--limit=4G", "--param=n=2..5"], "alloc({n} * GiB)"),
    ],
)
def test_fit(machine, name, flags, code):
    result = machine().vramark("fit", *flags, "--", *python(code), env=PLAIN)
    text = re.sub(r"and [\d.]+\s+\w+\s+more\s+host\s+memory", "and SIZE more host memory", result.err + result.out)
    check(f"{name}.txt", without_times(text))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs the tracer")
@pytest.mark.parametrize(("name", "settings"), [("doctor", {}), ("doctor-no-driver", {"init_error": 18})])
def test_doctor(machine, name, settings):
    here = machine(**settings)
    for framework in ["torch", "onnxruntime"]:
        (here.folder / f"{framework}.py").write_text("raise ImportError('it is broken')")
    result = here.vramark("doctor", env=PLAIN | {"PYTHONPATH": str(here.folder)})
    # Where the line of costs breaks depends on their digits.
    text = re.sub(r"^(ok +costs +).*(\n {23}.*)*", r"\1TIMES", result.out, flags=re.M)
    check(f"{name}.txt", text)
