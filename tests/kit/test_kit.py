"""The hardware kit, moved away from the checkout and run on the simulator by a Python that has the CUDA builds."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import ROOT, VRAMARK

PYTHON = ROOT / ".venv-frameworks/bin/python"
pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def kit(tmp_path):
    return shutil.copytree(ROOT / "dist/hardware-kit", tmp_path / "the kit")


def run(here, kit, *flags, **env):
    """Returns the exit code and the claims by their tests' names."""
    process = here.start(PYTHON, kit / "run.py", "results", *flags, env={"PYTHONPATH": "", **env})
    print(*process.communicate())
    figures = json.loads((here.folder / "results/figures.json").read_text())
    return process.returncode, {claim["test"]: claim for claim in figures["claims"]}


def outcomes(claims):
    return {claim["outcome"] for claim in claims.values()}


def test_every_claim_holds_that_the_simulator_can_show(machine, kit):
    assert sum(file.stat().st_size for file in kit.rglob("*")) < 60 << 20
    here = machine(runtime=True, module_bytes=150 << 20)
    code, claims = run(here, kit)
    cannot_show = [test for test in claims if any(word in test for word in ["cupy", "jax", "nvidia_smi", "real_card"])]
    assert {claims.pop(test)["outcome"] for test in cannot_show} == {"skipped"}
    assert (code, outcomes(claims)) == (0, {"holds"}) and all(claim["figures"] for claim in claims.values())
    steps = claims["test_what_lies_beyond_pytorchs_reserved"]["figures"]["bytes_after"]
    assert [steps[step]["list_less_reserved"] >> 20 for step in ["context", "graph"]] == [300, 450]

    results = here.folder / "results"
    assert {file.name for file in results.iterdir()} == {"claims.md", "figures.json", "recordings.zip"}
    assert "no evidence about hardware" in (results / "claims.md").read_text()
    with zipfile.ZipFile(results / "recordings.zip") as archive:
        recording = archive.extract("test_a_limit_refuses[torch]/0-run.jsonl", here.folder)
    assert "out of memory" in subprocess.check_output([VRAMARK, "report", recording], text=True).lower()


@pytest.mark.parametrize("pids", ["host", "no_memory"])
def test_it_holds_in_a_container_whose_python_has_a_broken_package(machine, kit, pids):
    here = machine(pids=pids, linger=0.2)
    (here.folder / "broken-1.0.dist-info").mkdir()
    code, claims = run(here, kit, "-k", "driver or eight or calls", PYTHONPATH=str(here.folder))
    assert (code, outcomes(claims)) == (0, {"holds"})


def fake_cupy(here, code):
    (here.folder / "cupy").mkdir()
    (here.folder / "cupy/__init__.py").write_text(code)
    return {"PYTHONPATH": str(here.folder)}


def test_a_framework_that_crashes_is_a_failure(machine, kit):
    here = machine()
    code, claims = run(here, kit, "-k", "cupy", **fake_cupy(here, "import os; os.abort()"))
    assert (code, outcomes(claims)) == (1, {"FAILS"})


def test_the_time_limit_ends_a_test_that_hangs_and_all_that_it_started(machine, kit):
    here = machine()
    hang = f"import os, signal; open({str(here.folder / 'pid')!r}, 'w').write(str(os.getpid())); signal.pause()"
    _, claims = run(here, kit, "--minutes=0.5", "-k", "calls or cupy and limit", **fake_cupy(here, hang))
    assert [claim["outcome"] for claim in claims.values()] == ["holds", "out of time"]
    assert not Path("/proc", (here.folder / "pid").read_text()).exists()


def test_testing_nothing_is_no_success(machine, kit):
    code, claims = run(machine(gpus=0), kit)
    assert (code, {claim["reason"] for claim in claims.values()}) == (1, {"CUDA finds no GPU"})


def test_the_jax_program_runs_on_the_cpu(kit):
    assert subprocess.call([PYTHON, kit / "tests/programs/jax_step.py"]) == 0
