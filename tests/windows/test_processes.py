"""Finding, starting and following a command."""

import os
import sys
from pathlib import Path

import pytest

from simdriver.client import GiB, MiB
from support import VRAMARK, python, step, until

CONTEXT = 300 * MiB
HOLD = "alloc(GiB); wait_sampled()"


def test_the_interpreter_behind_a_launcher_is_counted_and_a_neighbour_is_not(machine):
    box = machine()
    box.driver.spawn().alloc(4 * GiB)
    result = box.run(HOLD + "; print(os.getpid())")
    assert (result.gpu["method"], result.gpu["peak_bytes"]) == ("process", GiB + CONTEXT)
    assert [(each["pid"], each["name"]) for each in result.gpu["processes"]] == [(int(result.out), "python.exe")]


def test_an_orphan_whose_parent_was_gone_at_once_is_counted(machine):
    box = machine()
    (box.folder / "orphan.py").write_text(f"from simdriver.client import *\n{HOLD}\nprint('seen', flush=True)")
    (box.folder / "go.cmd").write_text('@start /b "" "%PYTHON%" orphan.py')
    code = "assert subprocess.Popen('go.cmd', stdout=subprocess.PIPE).stdout.readline().strip() == b'seen'"
    result = box.run(code, env={"PYTHON": sys._base_executable})
    assert (result.code, result.gpu["peak_bytes"]) == (0, GiB + CONTEXT)


def test_a_child_may_leave_the_job_and_is_still_counted(machine):
    result = machine().run(f"subprocess.run({python(HOLD)!a}, creationflags=subprocess.CREATE_BREAKAWAY_FROM_JOB)")
    assert (result.code, result.gpu["peak_bytes"]) == (0, GiB + CONTEXT)


def test_a_child_that_breaks_away_stays_in_vramarks_job(wddm):
    # On Windows, every child of a virtual environment's interpreter breaks away. Under Wine it has to ask.
    ask = "import ctypes as c; yes = c.c_int(); c.windll.kernel32.IsProcessInJob(c.c_void_p(-1), None, c.byref(yes))"
    child = [sys._base_executable, "-c", ask + "; raise SystemExit(10 + yes.value)"]
    result = wddm.run(f"sys.exit(subprocess.call({child!a}, creationflags=subprocess.CREATE_BREAKAWAY_FROM_JOB))")
    assert result.code == 11


def test_the_command_outlives_a_killed_vramark(wddm):
    process = wddm.start_run("print('ready', flush=True); input(); print('alive', flush=True)")
    assert process.stdout.readline() == "ready\n"
    process.kill()
    process.wait()
    assert step(process) == "alive\n"


@pytest.mark.parametrize("code", [300, 0xC0000005])
def test_all_32_bits_of_an_exit_code_are_kept(wddm, code):
    assert wddm.run(f"import ctypes; ctypes.windll.kernel32.ExitProcess({code})").code == code


@pytest.mark.parametrize(("name", "place"), [("tool3.1.cmd", "on PATH"), ("tool.bat", "here"), ("tool.cmd", "named")])
def test_a_batch_file_is_found_without_its_ending(wddm, name, place):
    folder = wddm.folder / ("." if place == "here" else "my tools")
    folder.mkdir(exist_ok=True)
    (folder / name).write_text("@echo [%~1]\n@exit 5")
    program = str(folder / Path(name).stem) if place == "named" else Path(name).stem
    env = {"PATH": f"{folder};{os.environ['PATH']}"} if place == "on PATH" else {}
    result = wddm.run([program, "two words"], env=env)
    assert (result.code, result.out) == (5, "[two words]\n")


def test_path_comes_before_the_folder_that_vramark_is_in(wddm):
    assert Path(VRAMARK).with_name("python.exe").exists()
    first = Path(sys._base_executable).parent
    code = "import sys; print(sys.prefix == sys.base_prefix)"
    assert wddm.run(["python", "-c", code], env={"PATH": f"{first};{os.environ['PATH']}"}).out == "True\n"


def test_a_recording_can_be_read_while_it_grows(wddm):
    process = wddm.start_run(HOLD + "; input()", "-o", "run.jsonl")
    until(lambda: "1.29 GiB" in wddm.vramark("report", "run.jsonl").out)
    assert wddm.finish(process, "\n").code == 0
