"""`vramark compare`"""

import csv
import io
import json

import pytest

from simdriver import GiB
from support import ROOT


def result(peak=10 * GiB, at_most=None, method="process", gpu="A100", **keys):
    gpus = [{"index": 0, "name": gpu, "method": method, "peak_bytes": peak, "peak_at_most_bytes": at_most or peak}]
    return {"schema": 1, "complete": True, "exit_code": 0, "seconds": 10.0, "peak_bytes": peak, "gpus": gpus, **keys}


def phases(**peaks):
    return result(phases=[{"name": name, "seconds": 1.0, "peak_bytes": size * GiB} for name, size in peaks.items()])


def workers(*ranks, with_phases):
    each = [{"name": "step", "rank": rank, "seconds": 1.0, "peak_bytes": GiB} for rank in with_phases]
    return result(worker_ranks=ranks, phases=each)


def job(*results):
    return {"schema": 1, "results": results}


def node(rank, size):
    keys = {"index": 0, "peak_bytes": 10 * GiB, "ranks": [{"rank": rank, "peak_bytes": size * GiB}]}
    return result(worker_ranks=[rank], gpus=[keys])


def rows(*medians, device="cuda", name="m"):
    latency = ["mean", "min", "median", "p90", "p99", "max"]
    row = {"name": name, "device": device, "runs": 9}
    each = [result(**row, batch=n, latency_seconds=dict.fromkeys(latency, t)) for n, t in enumerate(medians, 1)]
    return job(*each)


def compare(here, before, after, *flags, encoding="utf-8"):
    for name, content in [("a.json", before), ("b.json", after)]:
        (here.folder / name).write_text(json.dumps(content, indent=2 if name == "a.json" else None), encoding=encoding)
    return here.vramark("compare", "a.json", "b.json", "--json", "result.json", *flags)


def on_cpu(host=GiB, **keys):
    return result(0, host_peak_bytes=host, **keys)


def without_a_driver(host=GiB):
    return result(None, gpus=[], host_peak_bytes=host, warnings=[{"code": "no_driver"}])


GROWTH, TIME, HOST = "--max-growth=10%", "--max-slowdown=10%", "--max-host-growth=10%"


@pytest.mark.parametrize(
    ("before", "after", "flag", "code", "words"),
    [
        (result(), result(11 * GiB), GROWTH, 0, "No regression"),
        (result(), result(11 * GiB + 1), GROWTH, 121, "from 10.0 GiB to 11.0 GiB"),
        (result(), result(11 * GiB), "--max-growth=1023M", 121, "+1.00 GiB (+10.0%)"),
        (result(), result(20 * GiB), TIME, 0, "No regression"),
        (result(), result(seconds=11.0), TIME, 0, "No regression"),
        (result(), result(seconds=11.1), TIME, 121, "time went from"),
        (result(), result(None), GROWTH, 122, "no figure"),
        (result(), result(None), TIME, 0, "No regression"),
        (result(), result(0), GROWTH, 122, "not seen on a GPU"),
        (result(), result(20 * GiB, exit_code=1), GROWTH, 122, "after failed with exit code 1"),
        (result(complete=False), result(), TIME, 122, "before was cut short"),
        (result(), result(method="device_delta"), GROWTH, 122, "different methods"),
        (result(), result(method="new"), GROWTH, 122, "different methods"),
        (result(), result(method="inferred"), GROWTH, 0, "No regression"),
        (result(), result(at_most=12 * GiB), GROWTH, 122, "between 10.0 GiB and 12.0 GiB"),
        (result(), result(warnings=[{"code": "gpu_lost", "message": ""}]), GROWTH, 122, "not watched throughout"),
        (result(), result(gpu="T4"), TIME, 122, "different GPUs"),
        (phases(load=10, infer=2), phases(load=10, infer=3, new=9), GROWTH, 121, 'in the phase "infer"'),
        (phases(load=10, gone=2), phases(load=10, new=9), GROWTH, 0, "No regression"),
        (phases(load=10), result(), GROWTH, 122, 'neither the phase "load" nor any other'),
        (result(), phases(load=10), GROWTH, 0, "No regression"),
        (workers(0, 1, with_phases=[0, 1]), workers(0, 1, with_phases=[0]), TIME, 122, 'neither the phase "step"'),
        (workers(0, 1, with_phases=[0, 1]), workers(0, with_phases=[0]), GROWTH, 0, "No regression"),
        (result(), result(warnings=[{"code": "too_many_phases"}]), GROWTH, 122, "after may lack some of its phases"),
        (node(0, 2), node(0, 3), GROWTH, 121, "GPU peak of rank 0"),
        (job(node(0, 2), node(1, 9)), job(node(1, 9), node(0, 2)), GROWTH, 0, "No regression"),
        (rows(1, 2), rows(1, 2.3, name="n"), TIME, 121, "of m (cuda, batch 2)"),
        (rows(1, 2), rows(1, 2, 9), TIME, 0, "is new"),
        (rows(1, 2), rows(1), TIME, 122, "no such result"),
        (rows(1), result(), TIME, 122, "only one of them is a benchmark"),
        (rows(1, device="cpu"), rows(1, device="cpu"), GROWTH, 122, "nothing ran on a GPU"),
        (without_a_driver(1000), without_a_driver(1100), HOST, 0, "10% more host memory"),
        (on_cpu(1000), on_cpu(1101), HOST, 121, "host peak went from"),
        (on_cpu(), on_cpu(2 * GiB), "--max-host-growth=1G", 0, "No regression"),
        (on_cpu(), on_cpu(None), HOST, 122, "after has no figure for host memory"),
        (on_cpu(), on_cpu(exit_code=1), HOST, 122, "failed with exit code 1"),
        (on_cpu(), on_cpu(warnings=[{"code": "left_running"}]), HOST, 122, "still running"),
        (on_cpu(), on_cpu(), GROWTH, 122, "not seen on a GPU"),
    ],
)
def test_verdicts(machine, before, after, flag, code, words):
    found = compare(machine(), before, after, flag)
    assert found.code == code and words in " ".join(found.out.split()), found.out + found.err
    assert found.summary["verdict"] == {0: "pass", 121: "fail", 122: "inconclusive"}[code]


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        (on_cpu(), on_cpu(2 * GiB), 0),
        (without_a_driver(), on_cpu(2 * GiB), 0),
        (on_cpu(), on_cpu(exit_code=1), 122),
        (on_cpu(), on_cpu(warnings=[{"code": "gpu_lost"}]), 122),
        (result(), without_a_driver(), 122),
    ],
)
def test_two_good_runs_on_the_cpu_need_no_gpu_figure_unless_a_limit_does(machine, before, after, code):
    found = compare(machine(), before, after)
    assert found.code == code and ("host peak went from" in found.out) == (code == 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_results_saved_on_windows(machine, encoding):
    found = compare(machine(), result(), result(12 * GiB), encoding=encoding)
    assert (found.code, found.summary["verdict"], found.summary["changes"][0]["percent"]) == (0, None, 20)


def test_a_recording_against_a_saved_result(machine):
    here = machine()
    here.run("alloc(GiB); wait_sampled()", "-o", "a.jsonl")
    (here.folder / "b.json").write_text(json.dumps(here.run("alloc(2 * GiB); wait_sampled()").summary))
    found = here.vramark("compare", "a.jsonl", "b.json", GROWTH, "--csv=-", "--markdown=c.md", "--html=c.html")
    row = next(csv.DictReader(io.StringIO(found.out)))
    assert (found.code, int(row["after"]) - int(row["before"]), row["verdict"]) == (121, GiB, "fail")
    assert all("Regression" in (here.folder / name).read_text() for name in ["c.md", "c.html"])


# Beyond this limit a write fails as it does on a full disk.
FILL_THE_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))"


@pytest.mark.parametrize(("midway", "folder"), [("", "missing"), (FILL_THE_DISK, ".")])
def test_phases_that_the_temporary_folder_lost_pass_nothing(machine, midway, folder):
    here = machine()
    program = f"""
        import vramark
        with vramark.measure("load"): alloc(GiB); wait_sampled()
        {midway}
        with vramark.measure("infer"): pass
    """
    run = here.run(program, "-o", "a.jsonl", "--budget=2GiB", env={"TMPDIR": str(here.folder / folder)})
    assert (run.code, run.warnings) == (0, {"phases_lost"}) and "TMPDIR" in run.err
    (here.folder / "b.json").write_text(json.dumps(run.summary))
    for name in "a.jsonl", "b.json":
        found = here.vramark("compare", name, name, GROWTH)
        assert found.code == 122 and "may lack some of its phases" in " ".join(found.out.split())


def test_the_golden_result_matches_its_recording(machine):
    found = machine().vramark("compare", *(ROOT / "tests/golden").glob("v1.json*"), "--max-growth=0%", TIME)
    assert found.code == 0, found.out


def test_wrong_input(machine):
    here = machine()
    for after, words in [({"schema": 1, "trials": []}, "no measurement"), (result(schema=2), "upgrade")]:
        found = compare(here, result(), after)
        assert found.code == 125 and words in found.err and "b.json" in found.err
    for flag in "--max-growth=10", "--max-growth=-1%", "--max-slowdown=1G", "--max-slowdown=nan%", "--csv=a.json":
        assert compare(here, result(), result(), flag).code == 125


def test_a_hundred_levels_of_phases_can_be_read_and_shown_in_every_way(machine):
    here = machine()
    code = """
        import pickle
        @vramark.measure('[{\\"' * 3, quiet=True)
        def dive(levels): levels and dive(levels - 1)
        alloc(GiB)
        with vramark.measure() as m: dive(100)
        m.save("run.jsonl")
        assert repr(m.phases) and m.metrics() and str(m) and m._repr_html_()
        assert pickle.loads(pickle.dumps(m)).phases == m.phases
        json.dump(m.to_dict(), open("sorted.json", "w"), sort_keys=True)
    """
    here.script(code)
    forms = ["--html", "page.html", "--markdown", "page.md", "--csv", "page.csv"]
    assert here.vramark("report", "run.jsonl", "--json", "run.json", *forms).code == 0
    assert here.vramark("report", "run.jsonl", "run.jsonl", "--json", "job.json", *forms).code == 0
    for name in ("run.json", "sorted.json", "job.json"):
        assert (here.folder / name).read_text().count('"calls"') >= 100
        assert here.vramark("compare", name, name, "--json", "result.json", *forms).code == 0


@pytest.mark.parametrize("levels", [['{"phases":['] * 200, ["["] * 1_000_000])
def test_absurd_nesting_is_refused(machine, levels):
    here = machine()
    (here.folder / "deep.json").write_text('{"schema":1,"phases":[' + "".join(levels))
    result = here.vramark("compare", "deep.json", "deep.json")
    assert result.code == 125 and "nests more deeply" in result.err
