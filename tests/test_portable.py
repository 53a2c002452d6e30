"""What works on every system, with or without a GPU or a simulator."""

import json
import os
import subprocess
import sys

import pytest

import vramark
from support import VRAMARK

MiB = 1 << 20


@pytest.fixture
def command(tmp_path):
    def run(*arguments, codes=(0,), stdin=""):
        words = [VRAMARK, *arguments]
        done = subprocess.run(words, cwd=tmp_path, input=stdin, capture_output=True, encoding="utf-8", timeout=120)
        assert done.returncode in codes, done.stderr
        return done

    return run


def test_run_keeps_the_streams_and_the_exit_code(command, tmp_path):
    program = "import sys; print(input().upper()); print('aside', file=sys.stderr); sys.exit(7)"
    done = command("run", "--json", "result.json", "--", sys.executable, "-c", program, codes=[7], stdin="echo\n")
    summary = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    assert (done.stdout, done.stderr.splitlines()[0], summary["exit_code"]) == ("ECHO\n", "aside", 7)


def test_run_sees_host_memory(command):
    program = f"""
import pathlib, re, time
block, path = b"x" * {200 * MiB}, pathlib.Path("run.jsonl")
def recorded():
    return re.findall(rb'"host".*"peak":(\\d+)', path.read_bytes() if path.exists() else b"")
while not any(int(peak) > len(block) for peak in recorded()):
    time.sleep(0.01)
"""
    command("run", "-o", "run.jsonl", "--", sys.executable, "-c", program)
    assert 200 * MiB < json.loads(command("report", "run.jsonl", "--json=-").stdout)["host_peak_bytes"] < 400 * MiB


def test_the_blocks_of_several_processes_are_each_counted_once_in_little_room(command, tmp_path):
    (tmp_path / "worker.py").write_text("""
import os, pathlib, time, vramark
folder = pathlib.Path(os.environ["VRAMARK_CHANNEL"].split(":", 2)[2]).parent
def room():
    try:
        return sum(path.stat().st_size for path in folder.iterdir())
    except OSError:
        return room()
for _ in range(10):
    with vramark.measure("epoch"):
        for _ in range(50):
            with vramark.measure("x" * 1000): pass
    while room() > 200_000:
        time.sleep(0.01)
""")
    start = "import subprocess, sys; workers = [subprocess.Popen([sys.executable, 'worker.py']) for _ in range(4)]"
    command("run", "--json=a.json", "--", sys.executable, "-c", start + "; sys.exit(max(w.wait() for w in workers))")
    summary = json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))
    [epoch] = summary["phases"]
    assert (epoch["calls"], [step["calls"] for step in epoch["phases"]]) == (40, [2000])
    assert not {"phases_lost", "unfinished_phase"} & {warning["code"] for warning in summary["warnings"]}


def test_a_missing_command_is_127(command):
    assert "command not found" in command("run", "--", "no-such-program", codes=[127]).stderr


def test_a_recording_with_phases_is_reported_and_compared_under_any_name(command, tmp_path):
    (tmp_path / "모델.py").write_text("import vramark\nwith vramark.measure('推論'): pass", encoding="utf-8")
    command("run", "-o", "記録 1.jsonl", "--", sys.executable, "모델.py")
    summary = json.loads(command("report", "記録 1.jsonl", "--json", "-", "--html", "보고서.html").stdout)
    assert (summary["command"][1], [phase["name"] for phase in summary["phases"]]) == ("모델.py", ["推論"])
    assert "推論" in (tmp_path / "보고서.html").read_text(encoding="utf-8")
    # Without a GPU, growth cannot be judged.
    assert "推論" in command("compare", "記録 1.jsonl", "記録 1.jsonl", codes=[0, 122]).stdout


def test_bench_times_a_function_that_prints_in_any_script(command, tmp_path):
    (tmp_path / "모델.py").write_text("def f(device, batch):\n print('준비 ✓')\n return list", encoding="utf-8")
    done = command("bench", f"{tmp_path / '모델.py'}:f", "--device=cpu", "--batch=1,2", "--runs=12", "--json=-")
    assert [(row["batch"], row["runs"]) for row in json.loads(done.stdout)["results"]] == [(1, 12), (2, 12)]


def test_watch_attaches_to_a_process(command):
    summary = json.loads(command("watch", f"--pid={os.getpid()}", "--duration=0.5s", "--json=-").stdout)
    assert summary["name"].lower().startswith(("python", "pytest")) and summary["name"].endswith(f"({os.getpid()})")


def test_a_block_sees_host_memory():
    with vramark.measure() as before:
        pass
    with vramark.measure() as during:
        block = b"x" * (200 * MiB)
    assert during.host_peak_bytes - before.host_peak_bytes == pytest.approx(len(block), rel=0.1)


@pytest.mark.skipif(sys.platform == "linux", reason="Linux can trace")
@pytest.mark.parametrize("words", ["run --trace", "run --limit=1G", "fit"])
def test_tracing_is_refused_before_the_command_starts(command, words):
    done = command(*words.split(), "--", sys.executable, "-c", "print('started')", codes=[125])
    assert not done.stdout and "need Linux" in done.stderr


def test_an_output_destroys_no_input_script_or_log(command, tmp_path):
    (tmp_path / "train.py").write_text("pass")
    command("run", "-o", "run.jsonl", "--", sys.executable, "train.py")
    recording = (tmp_path / "run.jsonl").read_bytes()
    os.link(tmp_path / "run.jsonl", tmp_path / "link")
    command("report", "run.jsonl", "--json", "link", codes=[125])
    command("run", "-o", "train.py", "--", sys.executable, "train.py", codes=[125])
    command("run", "-o", "new", "--json", "./new", "--", sys.executable, "train.py", codes=[125])
    with open(tmp_path / "link", "rb") as stdin:
        assert (
            subprocess.run([VRAMARK, "report", "-", "--json", "run.jsonl"], cwd=tmp_path, stdin=stdin).returncode == 125
        )
    assert (tmp_path / "run.jsonl").read_bytes() == recording and (tmp_path / "train.py").read_text() == "pass"
    command("report", "run.jsonl", "--json", os.devnull)
    assert not (tmp_path / "new").exists()


def test_a_shell_command_is_benchmarked_with_each_value(command, tmp_path):
    line = f'"{sys.executable}" -c "import sys; print({{n}}, sys.argv[1])" {{word}} >> "a b.txt"'
    flags = ["--param=n=200,20", "--param=word=x&y", "--warmup=0", "--runs=2", "--json=-"]
    rows = json.loads(command("bench", "--command", line, *flags).stdout)["results"]
    assert (tmp_path / "a b.txt").read_text().splitlines() == ["200 x&y"] * 3 + ["20 x&y"] * 3
    assert [(row["parameters"]["n"], row["runs"]) for row in rows] == [(200, 2), (20, 2)]
