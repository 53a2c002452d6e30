"""Ranks, phases across processes, and many recordings as one job."""

import csv
import io
import json
import os

import pytest

from simdriver import CONTEXT_BYTES, GiB, MiB
from support import ROOT, VRAMARK, python, step, until

PHASES = """
    import vramark
    with vramark.measure("main"):
        with vramark.measure("load"):
            held = alloc(4 * GiB); wait_sampled()
        free(held)
        for _ in range(3):
            with vramark.measure("infer"):
                held = alloc(GiB); wait_sampled(); free(held)
"""


@pytest.mark.parametrize("pids", ["local", "host", "empty"])
def test_blocks_become_the_runs_phases(machine, pids):
    here = machine(pids=pids)
    here.driver.spawn().alloc(2 * GiB)
    result = here.run(f"subprocess.run({python(PHASES)})", "-o", "run.jsonl")
    [main] = result.summary["phases"]
    found = [(phase["name"], phase["calls"], phase["peak_bytes"] - CONTEXT_BYTES) for phase in [main, *main["phases"]]]
    assert found == [("main", 1, 4 * GiB), ("load", 1, 4 * GiB), ("infer", 3, GiB)] and "infer" in result.err
    assert 0 < sum(phase["seconds"] for phase in main["phases"]) <= main["seconds"] < result.summary["seconds"]
    assert here.vramark("report", "run.jsonl", "--json", "result.json").summary == result.summary


def test_blocks_share_the_tracer(machine):
    code = """
        import vramark
        with vramark.measure("outer") as outer:
            for size in 3, 1:
                with vramark.measure(f"spike {size}") as m:
                    free(alloc(size * GiB + 1))
                assert (m.gpus[0].method, m.gpus[0].traced_peak_bytes, m.warnings) == ("traced", size * GiB + 1, [])
        assert outer.phases[1].peak_bytes == m.peak_bytes and outer.gpus[0].traced_peak_bytes == 3 * GiB + 1
    """
    result = machine().run(code, "--trace")
    assert result.code == 0, result.err
    peaks = [phase["peak_bytes"] - CONTEXT_BYTES for phase in result.summary["phases"][0]["phases"]]
    assert peaks == [3 * GiB + 1, GiB + 1]


def test_a_phase_that_raised_or_never_ended_is_named(machine):
    start = "import vramark\nwith vramark.measure('step'):\n alloc(GiB); wait_sampled(calls=200); "
    assert machine().run(start + "alloc(30 * GiB)").gpu["out_of_memory"]["phase"] == "step"
    [phase] = machine().run(start + "os._exit(1)").summary["phases"]
    assert (phase["name"], phase["peak_bytes"]) == ("step", GiB + CONTEXT_BYTES)


@pytest.mark.parametrize(("pids", "flags"), [("local", []), ("host", ["--trace"])])
def test_workers_have_their_ranks_and_peaks(machine, pids, flags):
    worker = python("rank = int(os.environ['RANK']); context(0); alloc((2 + rank) * GiB, rank); wait_sampled()")
    code = f"""
        env = lambda rank: {{**os.environ, "RANK": str(rank), "WORLD_SIZE": "3"}}
        [worker.wait() for worker in [subprocess.Popen({worker}, env=env(rank)) for rank in range(3)]]
    """
    result = machine(gpus=3, pids=pids).run(code, *flags, env={"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"})
    assert (result.summary["worker_ranks"], result.summary["world_size"]) == ([0, 1, 2], 3)
    assert [each["peak_bytes"] - CONTEXT_BYTES for each in result.gpu["ranks"]] == [2 * GiB, 0, 0]
    assert result.summary["gpus"][2]["processes"][0]["rank"] == 2
    assert "take up to 600 MiB of GPU 0, left there by ranks 1-2" in " ".join(result.err.split())


@pytest.mark.parametrize("name", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"])
def test_a_task_knows_its_rank(machine, name):
    here = machine()
    summary = here.run("alloc(GiB); wait_sampled()", "-o", "job-{rank}.jsonl", env={name: "7"}).summary
    assert (summary["rank"], summary["worker_ranks"]) == (7, []) and (here.folder / "job-7.jsonl").exists()


def test_tasks_that_name_one_file_lose_nothing(machine):
    here = machine()
    first = here.start(VRAMARK, "run", "-o", "job.jsonl", "--", "cat")
    until(lambda: [path for path in here.folder.glob("job.jsonl") if os.path.getsize(path)])
    assert "{rank}" in here.run(["true"], "-o", "job.jsonl").err and here.finish(first).code == 0
    result = here.vramark("report", *here.folder.glob("job*.jsonl"), "--json=result.json")
    assert sorted(each["command"] for each in result.summary["results"] if each["complete"]) == [["cat"], ["true"]]


def job(folder, free_mib, size):
    """The golden recording once for each rank, on hosts whose clocks disagree."""
    header, *records = map(json.loads, (ROOT / "tests/golden/v1.jsonl").read_text().splitlines())
    for rank, free in enumerate(free_mib):
        own = {
            "place": {"rank": rank, "world_size": size},
            "host": f"n{rank}",
            "started_unix_seconds": 1e9 * (rank % 3),
        }
        lines = [header | own, *(record | ({"free": free * MiB} if "free" in record else {}) for record in records)]
        (folder / f"{rank}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return [f"{rank}.jsonl" for rank in range(len(free_mib))]


def test_a_job_is_sorted_and_tells_what_it_lacks(machine):
    here = machine()
    files = job(here.folder, [900, 100, 500], size=3)
    result = here.vramark("report", *files, "--json=result.json", "--csv=-", "--html=a.html", "--markdown=a.md")
    assert (result.code, [rank["rank"] for rank in result.summary["ranks"]]) == (0, [1, 2, 0])
    assert [row["host"] for row in csv.DictReader(io.StringIO(result.out))] == ["n1", "n2", "n0"]
    assert all("Nearest to running out: rank 1" in (here.folder / name).read_text() for name in ["a.html", "a.md"])

    result = here.vramark("report", *files[:2], "--json=result.json")
    assert (result.code, result.summary["missing_ranks"], result.warnings) == (122, [2], {"missing_ranks"})
    assert "duplicate_ranks" in here.vramark("report", *files, files[0], "--json=result.json").warnings

    (here.folder / "0.jsonl").write_text((here.folder / "0.jsonl").read_text()[:2500])
    (here.folder / "2.jsonl").write_bytes(b"\x1f\x8b")
    result = here.vramark("report", *files, "--json=result.json")
    assert result.code == 125 and "2.jsonl" in result.err and "Cut short: rank 0." in result.out
    assert len(result.summary["results"]) == 2 and "unreadable_file" in result.warnings


def test_a_large_job_stays_readable(machine):
    here = machine()
    result = here.vramark("report", *job(here.folder, range(100, 400), size=300), "--budget=1G")
    assert result.code == 121 and "ranks 0-299" in result.out and len(result.out.splitlines()) < 50


@pytest.mark.parametrize(
    ("program", "form"),
    [
        ("srun", "srun vramark run"),
        ("docker", "IMAGE vramark run"),
        ("kubectl", "POD -- vramark"),
        ("ssh", "HOST vramark"),
    ],
)
@pytest.mark.parametrize("gpus", [0, 1])
def test_launchers_get_the_right_form(machine, program, form, gpus):
    here = machine(gpus=gpus)
    (here.folder / program).symlink_to("/bin/true")
    result = here.run(["env", "A=1", f"./{program}", "run"], "--budget=1G")
    assert result.code == 122 and form in " ".join(result.err.split())


def test_a_killed_worker_is_named(machine):
    worker = python("""
        import vramark
        with vramark.measure("step"): input(); alloc(GiB); print(flush=True); input(); os.kill(os.getpid(), 9)
    """)
    here = machine()
    run = here.start_run(f"subprocess.run({worker}, env={{**os.environ, 'RANK': '1'}})", "-o", "run.jsonl")
    until(lambda: here.recorded("enter"))
    step(run)
    # The worker's own sampler lists it too, so only the recording shows that the run's has.
    until(
        lambda: GiB + CONTEXT_BYTES in [entry["bytes"] for each in here.recorded("list") for entry in each["entries"]]
    )
    result = here.finish(run, "\n")
    assert result.summary["phases"][0]["peak_bytes"] == GiB + CONTEXT_BYTES
    assert "unfinished_phase" in result.warnings and "A phase of rank 1" in result.err
