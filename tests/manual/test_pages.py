"""Runs each page's examples in order, in one folder, on the simulator. docs/architecture.md says how to write them."""

import getpass
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pages import examples, first_missing
from simdriver import MiB
from support import LANDLOCK_VERSION, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FILES = Path(__file__).with_name("files")
#: `test_rust.py` tests these.
RUST = ("rust", "toml")


def command_for(example):
    if example.language == "python":
        return [sys.executable, "-u", "-c", example.code]
    if example.language == "ipython":
        return [sys.executable, "-u", "-m", "IPython", "--colors=nocolor", "--ext=vramark", "-c", example.code]
    assert example.language == "sh", f"line {example.line}: nothing tests this block"
    interrupt = ["timeout", "--preserve-status", "-s", "INT", "2"] if example.options.get("endless") else []
    return [*interrupt, "bash", "-c", example.code]


def run(machine, example):
    here = machine(runtime=True, **example.options.get("machine", {}))
    if neighbour := example.options.get("neighbour_mib"):
        here.driver.spawn().alloc(neighbour * MiB)
    env = {
        "PATH": os.pathsep.join(
            [str(here.folder / ".local/bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        ),
        "HOME": str(here.folder),
        "GITHUB_STEP_SUMMARY": "summary.md",
        "MPLBACKEND": "agg",
        "REPOSITORY": str(ROOT),
    }
    if background := example.options.get("background"):
        here.start(*background.split(), env=env).stdout.readline()
    result = here.finish(here.start(*command_for(example), env=env, stderr=subprocess.STDOUT))
    here.close()
    print(f"--- line {example.line}: {example.code}\n{result.out}--- exit {result.code}")
    assert result.code == example.options.get("exit", 0), f"line {example.line}"
    assert "panicked" not in result.out and "Traceback" not in result.out, f"line {example.line}"
    as_root = re.sub(rf"\b{getpass.getuser()}\b", "root", result.out) if background else result.out
    assert first_missing(example.shown, as_root) is None, f"line {example.line} shows what was not printed"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_give_what_it_shows(machine, tmp_path, page):
    for folder in ROOT / "examples", FILES / "all", FILES / page.stem:
        if folder.exists():
            shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    set_up = examples("```sh\nbash -e set-up.sh\n```") if (tmp_path / "set-up.sh").exists() else []
    for example in set_up + examples(page.read_text()):
        if "vramark estimate" in example.code and LANDLOCK_VERSION < 1:
            example.code = example.code.replace("vramark estimate", "vramark estimate --no-sandbox")
        if name := example.options.get("file"):
            (tmp_path / name).write_text(example.code)
        elif "not run" not in example.options and example.language not in RUST:
            run(machine, example)


def test_what_a_page_shows_must_be_printed_in_that_order():
    printed = "peak  980 MiB at 12 ms ▁█\nbusy 84%\nWithin the\nbudget."
    assert first_missing("peak 1.29 GiB at 3.2 s ▃▃▃\n...\nWithin the budget.", printed) is None
    assert first_missing("peak ... at 1 s\nOver the budget.", printed) == "Over the budget."
    assert first_missing("  peak  981 MiB", "  " + printed) == "  peak  981 MiB"
    assert first_missing("busy 1%\npeak 1 GiB", printed) == "peak 1 GiB"
