"""`--lines` on each version of Python. `make test-pythons` installs them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from simdriver import MiB, libraries
from support import ROOT, folded

HERE = Path(__file__).parent
SUPPORTED = ["3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
every_python = pytest.mark.parametrize("version", [*SUPPORTED, "own"])


def python(version):
    """conda-forge's are linked statically, and the tests' own may not be."""
    return sys.executable if version == "own" else ROOT / ".pythons" / version / "bin/python"


@every_python
def test_every_stack_is_pythons_own(machine, version):
    here = machine()
    result = here.run([python(version), HERE / "stacks.py"], "--folded=stacks.txt")
    assert (result.code, result.warnings) == (0, set()), result.err
    assert folded(here.folder / "stacks.txt") == json.loads(result.out)


@every_python
def test_a_thread_without_frames_borrows_the_main_threads_and_survives_its_running(machine, version):
    here = machine()
    build = ["cc", "-shared", "-fPIC", "-o", here.folder / "helper.so", HERE / "threads.c"]
    subprocess.run([*build, f"-L{libraries.folder('cuda')}", "-l:libcuda.so.1"], check=True)
    script = HERE / "borrowing.py"
    result = here.run([python(version), script, "./helper.so"], "--folded=stacks.txt")
    assert (result.code, result.gpu["live_peak_bytes"]) == (0, 3 * MiB + 1), result.err
    assert [result.gpu["lines"][0][key] for key in ["line", "bytes", "borrowed_bytes"]] == [10, 3 * MiB, 3 * MiB]
    stacks = folded(here.folder / "stacks.txt")
    for line, size in (17, MiB), (18, 2 * MiB):
        assert stacks[f"<module> ({script}:{line});wait_for ({script}:10);(borrowed by another thread)"] == size


@pytest.mark.parametrize("version", ["3.9", "3.15"])
def test_an_unknown_python_gives_no_frames_and_a_warning(machine, version):
    result = machine().run([python(version), HERE / "stacks.py"], "--lines")
    assert (result.code, result.warnings) == (0, {"unknown_python"}) and f"Python {version}." in result.err
    [line] = result.gpu["lines"]
    assert (line["file"], line["function"], line["bytes"]) == (None, None, sum(json.loads(result.out).values()))
