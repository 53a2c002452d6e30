"""The Rust library as its users get it: by git, from the last commit, in a project outside the workspace."""

import json
import shutil
import subprocess

import pytest

from pages import examples, first_missing
from simdriver import CONTEXT_BYTES, GiB, MiB
from support import ROOT

MANIFEST, *PROGRAMS = examples((ROOT / "docs/rust.md").read_text())
PACKAGE = '[package]\nname = "user"\nedition = "2024"\n[profile.dev]\ndebug = false\n'
BUILT = ROOT / "target/outside"

# One process builds the project, and runs them all.
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("rust")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tmp_path_factory.mktemp("user")
    (project / "Cargo.toml").write_text(PACKAGE + MANIFEST.code.replace("URL", ROOT.as_uri()))
    # It chooses the versions that the workspace is tested with.
    shutil.copy(ROOT / "Cargo.lock", project)
    (project / "src/bin").mkdir(parents=True)
    shutil.copy(ROOT / "tests/clients/library.rs", project / "src/bin")
    for number, program in enumerate(PROGRAMS):
        (project / f"src/bin/example{number}.rs").write_text(program.code)
    subprocess.run(["cargo", "build", "--quiet", "--target-dir", BUILT], cwd=project, check=True)
    tree = ["cargo", "tree", "--invert=serde_json", "--depth=0", "--format={f}"]
    features = subprocess.check_output(tree, cwd=project, text=True).strip()
    assert features == "default,std,unbounded_depth", "others would change the user's own JSON"
    return BUILT / "debug"


@pytest.fixture
def case(built):
    def run(here, name):
        result = here.finish(here.start(built / "library", name))
        assert result.code == 0, result.err
        result.summary = json.loads(result.out)
        return result

    return run


@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_an_example_gives_what_the_page_shows(machine, built, number):
    here = machine()
    result = here.finish(here.start(built / f"example{number}"))
    print(result.out, result.err)
    assert result.code == 0 and first_missing(PROGRAMS[number].shown, result.out) is None


@pytest.mark.parametrize(("pids", "method"), [("local", "Process"), ("host", "Inferred")])
def test_phases_and_a_budget_beside_a_neighbour(machine, case, pids, method):
    here = machine(pids=pids)
    here.driver.spawn().alloc(4 * GiB)
    result = case(here, "phases")
    assert result.summary["peak_bytes"] == 2 * GiB + CONTEXT_BYTES
    assert [(phase["name"], phase["peak_bytes"] // GiB) for phase in result.summary["phases"]] == [
        ("load", 1),
        ("infer", 2),
    ]
    assert result.err.startswith(f"Some({method}) Err(BudgetExceeded: main: Over the budget of 2.00 GiB by 300 MiB")
    assert here.vramark("report", "main.jsonl", "--json=result.json").summary == result.summary


def test_under_a_traced_run_its_scopes_are_exact_phases(machine, built):
    result = machine().run([built / "library", "phases"], "--trace")
    [main] = result.summary["phases"]
    assert [phase["name"] for phase in main["phases"]] == ["load", "infer"]
    assert json.loads(result.out)["gpus"][0]["traced_peak_bytes"] == 2 * GiB


def test_work_that_failed_passes_no_budget(machine, case):
    summary = case(machine(), "failure").summary
    assert (summary["exception"], summary["budget"]["verdict"]) == ("DriverError", "inconclusive")
    assert summary["gpus"][0]["out_of_memory"] and "out_of_memory" in [each["code"] for each in summary["warnings"]]


def test_the_gpus_work_is_waited_for(machine, case):
    here = machine(gpus=2)
    summary = case(here, "late context").summary
    assert min(summary["first_seconds"], *summary["times"]) >= 0.02 and summary["runs"] == 5
    assert case(here, "sync").summary["seconds"] >= 0.02


@pytest.mark.parametrize("name", ["freed last", "freed before a phase", "output"])
def test_memory_is_read_before_a_wait_gives_it_back(machine, case, name):
    summary = case(machine(), name).summary
    assert summary["peak_bytes"] == GiB + CONTEXT_BYTES and not summary.get("growth_per_call_bytes")


def test_a_benchmark_finds_a_leak(machine, case):
    assert case(machine(), "leak").summary["growth_per_call_bytes"] == 32 * MiB


@pytest.mark.parametrize(("error", "said"), [(0, "free_bytes: Some(25316818944)"), (9, "[]"), (18, "Driver: ")])
def test_no_driver_is_no_gpus_and_a_broken_one_an_error(machine, built, error, said):
    here = machine(init_error=error)
    result = here.finish(here.start(built / "library", "gpus"))
    assert said in result.out + result.err and result.code == (error == 18)
