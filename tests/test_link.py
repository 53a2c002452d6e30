"""vramark under the name nvidia-smi, with and without NVIDIA's tool behind it."""

import os
import re
import shutil
import signal

import pytest

from simdriver import GiB, Gpu, MiB
from support import VRAMARK

#: Stands for NVIDIA's tool.
REAL = '#!/bin/sh\nread -r line; printf "[%s]" "$line" "$@"; echo aside >&2; exit 42\n'


class Path:
    """Folders that each have an `nvidia-smi`. The first is a link to vramark."""

    def __init__(self, here):
        self.here, self.folders = here, []
        self.link = self.add()
        self.link.symlink_to(VRAMARK)

    def add(self, script=None):
        self.folders.append(self.here.folder / f"bin {len(self.folders)}")
        self.folders[-1].mkdir()
        program = self.folders[-1] / "nvidia-smi"
        if script:
            program.write_text(script)
            program.chmod(0o755)
        return program

    @property
    def env(self):
        return {"PATH": os.pathsep.join(map(str, self.folders))}

    def start(self, *arguments):
        return self.here.start(self.link, *arguments, env=self.env)

    def call(self, *arguments):
        return self.here.finish(self.start(*arguments), "in\n")


@pytest.mark.parametrize(
    "line",
    [
        *["", "-i|0", "-l|1", "-q|-x", "dmon|-c|1", "topo|-m", "-pl|100", "--version", "-h", "--help-query-gpu"],
        *["--query-supported-clocks=gr|--format=csv", "--query-gpu=name,fabric.state", "-f|two words|"],
    ],
)
def test_what_is_no_query_goes_to_the_next_tool_with_its_streams_and_its_code(machine, line):
    path, words = Path(machine()), line.split("|") if line else []
    path.add(REAL)
    result = path.call(*words)
    assert (result.code, result.out, result.err) == (42, "".join(f"[{word}]" for word in ["in", *words]), "aside\n")


def test_queries_stay_with_vramark(machine):
    path = Path(machine())
    path.add(REAL)
    assert path.call("-i", "0", "--format=csv,noheader", "--query-gpu=name").out == "Simulated GPU\n"
    assert path.call("--query-compute-apps=pid").out == "pid\n" and path.call("-L").out.startswith("GPU 0: ")
    assert "did you mean" in path.call("--query-gpu=memory.usde").err


def test_the_next_tool_takes_the_links_place_and_so_its_signals(machine):
    path = Path(machine())
    path.add("#!/bin/sh\necho $$; read -r line\n")
    process = path.start("-l")
    assert int(process.stdout.readline()) == process.pid
    process.send_signal(signal.SIGPIPE)
    assert process.wait() == -signal.SIGPIPE


def test_other_links_copies_and_wrappers_make_no_circle(machine):
    path = Path(machine())
    path.add().symlink_to(VRAMARK)
    shutil.copy(VRAMARK, path.add())
    path.add('#!/bin/sh\nexec nvidia-smi "$@"\n')
    path.add().write_text("not a program")
    assert "Driver Version" in path.call().out and path.call("dmon").code == 2
    real = path.add(REAL)
    assert path.call("dmon").out == "[in][dmon]"
    path.folders = [real.parent]
    assert path.call("dmon").out == "[in][dmon]"


def test_a_next_tool_that_cannot_run_is_named(machine):
    path = Path(machine())
    path.add("#!/no/such/shell\n")
    result = path.call("-q")
    assert result.code == 255 and "bin 1/nvidia-smi" in result.err


def test_alone_it_prints_the_table_that_installers_cut_up(machine):
    here = machine(gpus=[Gpu(name=b"A name that is far too long \x1b[2J for its cell"), Gpu(values={"fan": None})])
    path, worker = Path(here), here.driver.spawn()
    worker.alloc(GiB, 1)
    here.driver.set_process(4_999_999, 8 * MiB, lists=["graphics"])
    result = path.call()
    lines = result.out.splitlines()
    assert result.code == 0 and {len(line) for line in lines[1:]} == {0, 91} and "\x1b" not in result.out
    assert result.out.isascii() and "A name that is far too lo...  " in result.out
    assert path.call("--version").out.splitlines()[1:] == [
        "DRIVER version      : 580.65.06",
        "CUDA Version        : 13.0",
    ]
    assert lines[2].split()[3:9] == ["Driver", "Version:", "580.65.06", "CUDA", "Version:", "13.0"]
    assert re.search(r"\| N/A +61C +P2 +291W / +440W \| +1356MiB / +24576MiB \| +84% +Default \|", result.out)
    assert re.search(rf"1 +N/A +N/A +{worker.pid} +C +\S*python\S* +1324MiB", result.out)
    assert re.search(r"0 +N/A +N/A +4999999 +G +N/A +8MiB", result.out)
    only = path.call("-i", "1").out
    assert "1356MiB" in only and "A name" not in only and "4999999" not in only
    assert path.call("-i", "7").code == 6


def test_a_loop_of_tables_is_a_log_that_report_reads(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(GiB, 1)
    loop, lines = Path(here).start("-lms", "50"), []
    while sum("Processes:" in line for line in lines) < 3:
        lines.append(loop.stdout.readline())
    loop.send_signal(signal.SIGINT)
    log = "".join(lines) + loop.stdout.read()
    result = here.vramark("report", "-", "--json=result.json", stdin=log)
    assert loop.wait() == 0 and [gpu["peak_bytes"] // MiB for gpu in result.summary["gpus"]] == [32, 1356]
    assert not result.warnings & {"skipped_rows", "incomplete"}


def test_the_table_tells_what_it_does_not_know(machine):
    here = machine(gpus=[Gpu(unified=True), Gpu()])
    here.driver.fault("lost", gpu=1)
    path = Path(here)
    result = path.call()
    assert result.code == 15 and "MiB" not in result.out and "processes of GPU 1 could not be listed" in result.out
    here.driver.set(init_error=9)
    result = path.call()
    assert (result.code, result.out) == (9, "")


@pytest.mark.parametrize("line", ["dmon -c 1", "pmon -c 1", "-q -d MEMORY", "topo -m", "-pl 100", "-i 0 -lgc 900"])
def test_alone_it_refuses_the_rest_truthfully(machine, line):
    result = Path(machine()).call(*line.split())
    assert (result.code, result.out) == (2, "") and f"`nvidia-smi {line}` needs NVIDIA's own" in result.err
    assert ("settings" in result.err) == line.endswith("00")


def test_gputil_runs_on_it(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(20 * GiB)
    code = """
        import setuptools, GPUtil
        gpus = GPUtil.getGPUs()
        assert [(gpu.memoryUsed, gpu.load, gpu.temperature) for gpu in gpus] == [(20812, 0.84, 61), (32, 0.84, 61)]
        assert GPUtil.getAvailable(maxLoad=1) == [1]
    """
    here.script(code, env=Path(here).env)
