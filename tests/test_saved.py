"""`vramark report` on results that were saved as JSON, and on runs side by side."""

import csv
import io
import json

import pytest
from recordings import GiB, recording

from support import ROOT

GOLDEN = ROOT / "tests" / "golden"


def report(here, *arguments):
    return here.vramark("report", *arguments, "--json=result.json")


def saved(here, name, *arguments):
    (here.folder / name).write_text(json.dumps(report(here, *arguments).summary))
    return name


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*.jsonl")), ids=lambda path: path.stem)
@pytest.mark.parametrize("flags", [[], ["--fail-on-leak"], ["--budget=1G"], ["--budget=90G"]])
def test_a_saved_result_tells_what_its_recording_does(machine, path, flags):
    here = machine()
    of_result = report(here, saved(here, "saved.json", path), *flags)
    of_recording = report(here, path, *flags)
    assert (of_result.code, of_result.summary) == (of_recording.code, of_recording.summary)
    labelled = ("finding:", "warning:", "note:")
    said = [[line for line in each.out.splitlines() if line.startswith(labelled)] for each in (of_result, of_recording)]
    assert said[0] == said[1]


def test_what_the_first_release_did_not_save_is_worked_out_or_unknown(machine):
    here = machine()
    leak = report(here, GOLDEN / "v1-leak.json").gpu["leak"]
    assert (leak["growth_bytes"], leak["from_seconds"]) == (pytest.approx(960 << 20, rel=0.01), None)
    for name, length in ("a.json", 16), ("b.json", 128):
        note = f"Inputs: input ids int64[1x{length}] random, below 100; rate float[] ones."
        (here.folder / name).write_text(
            json.dumps(json.loads((GOLDEN / "v1-bench.json").read_text()) | {"notes": [note]})
        )
    assert "input ids ([1x16]" in " ".join(here.vramark("compare", "a.json", "b.json").out.split())


def test_a_saved_sweep_and_a_saved_search_open_as_they_were(machine):
    here = machine()
    for name in "v2-sweep.json", "v2-search.json":
        assert report(here, GOLDEN / name, "--html=page.html").summary == json.loads((GOLDEN / name).read_text())
    assert "The largest n that fits" in report(here, GOLDEN / "v2-search.json").out


def test_benchmarks_are_merged_and_judged_anew(machine):
    here = machine()
    sweep = json.loads((GOLDEN / "v2-sweep.json").read_text())
    rows = sweep["results"]
    for name, half in ("a.json", rows[: len(rows) // 2]), ("b.json", rows[len(rows) // 2 :]):
        (here.folder / name).write_text(json.dumps(sweep | {"results": half}))
    merged = report(here, "a.json", "b.json")
    assert merged.summary["results"] == rows and merged.summary["files"][-1] == "b.json" and "b.json" in merged.out
    roomy = report(here, "a.json", "b.json", "--budget=20G")
    assert (merged.code, roomy.code) == (121, 0) and roomy.summary["fastest"] != merged.summary["fastest"]


def test_runs_without_ranks_are_a_history_in_the_order_given(machine):
    here = machine()
    for name, size in {"z": 2, "a": 5, "m": 3}.items():
        (here.folder / f"{name}.jsonl").write_text(recording([(1, size * GiB)]))
    files = ["z.jsonl", saved(here, "a.json", "a.jsonl"), "m.jsonl"]
    for arguments in files, [saved(here, "history.json", *files)]:
        result = report(here, *arguments, "--csv=h.csv", "--html=h.html")
        text = " ".join(result.out.split())
        assert "was 2.00 GiB in z.jsonl and 3.00 GiB in m.jsonl: +1.00 GiB (+50.0%). It was highest in a.json" in text
        assert [line.split()[0] for line in result.out.splitlines()[-3:]] == files and "-2.00 GiB (-40.0%)" in text
        assert [row["file"] for row in csv.DictReader(io.StringIO((here.folder / "h.csv").read_text()))] == files
        assert "Memory and time" in (here.folder / "h.html").read_text() and "mbalance" not in text


def test_a_history_gives_no_change_across_a_run_that_failed(machine):
    here = machine()
    good = json.loads((GOLDEN / "v1.json").read_text())
    (here.folder / "failed.json").write_text(json.dumps(good | {"exit_code": 1, "peak_bytes": GiB}))
    text = " ".join(report(here, GOLDEN / "v1.json", "failed.json").out.split())
    assert "cannot be compared" in text and "%" not in text


def test_a_saved_result_has_no_stacks(machine):
    result = machine().vramark("report", GOLDEN / "v2-lines.json", "--folded=-")
    assert result.code == 125 and "--lines -o FILE" in result.err
