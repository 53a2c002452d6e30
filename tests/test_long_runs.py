"""Measurements that go on for long enough to be thinned. 20,000 blocks get there in a second or two."""

import json

import pytest

from simdriver import CONTEXT_BYTES, GiB
from support import until

FREE = {"call_cost": 0, "list_cost": 0}
STEPS = """
import vramark

def steps(count):
    for _ in range(count):
        with vramark.measure("step"):
            pass

def spike():
    with vramark.measure("spike"):
        address = alloc(3 * GiB)
        wait_sampled()
        free(address)

alloc(GiB)
"""
PEAK = 4 * GiB + CONTEXT_BYTES


def has_checkpoint(path):
    return path.exists() and '\n{"checkpoint"' in path.read_text()


@pytest.mark.parametrize("pids", ["local", "host"])
def test_a_thinned_run_keeps_its_peaks_and_totals_and_its_file_gives_the_same_report(machine, pids):
    here = machine(pids=pids, **FREE)
    (here.folder / "link.jsonl").symlink_to("run.jsonl")
    run = here.run(STEPS + "spike(); steps(25_000)", "-o", "link.jsonl", "--budget", "4G")
    assert (run.code, run.summary["peak_bytes"], run.summary["peak_at_most_bytes"]) == (121, PEAK, PEAK)
    phases = [(phase["name"], phase["calls"], phase["peak_bytes"]) for phase in run.summary["phases"]]
    assert phases == [("spike", 1, PEAK), ("step", 25_000, GiB + CONTEXT_BYTES)]
    assert has_checkpoint(here.folder / "run.jsonl")
    assert here.vramark("report", "link.jsonl", "--json", "result.json").summary == run.summary


def test_after_kill_9_a_thinned_file_has_the_peak(machine):
    here = machine(**FREE)
    run = here.start_run(STEPS + "spike(); steps(40_000); input()", "-o", "run.jsonl")
    until(lambda: has_checkpoint(here.folder / "run.jsonl"), seconds=100)
    run.kill()
    here.finish(run, "\n")
    summary = here.vramark("report", "run.jsonl", "--json", "result.json").summary
    assert (summary["complete"], summary["peak_bytes"]) == (False, PEAK)


def test_a_long_block_holds_no_descriptor_and_writes_into_none_of_the_programs(machine):
    here = machine(**FREE)
    program = """
with vramark.measure() as m:
    spike()
    before = set(os.listdir("/proc/self/fd"))
    steps(20_000)
    deadline = time.monotonic() + 30
    while set(os.listdir("/proc/self/fd")) - before:  # The sampler may be in the middle of reading a file.
        assert time.monotonic() < deadline, "a descriptor stays open"
    os.closerange(3, 1000)
    checkpoints = [open(f"weights{number}", "w") for number in range(20)]
    steps(20_000)
assert [os.path.getsize(file.name) for file in checkpoints] == [0] * 20
m.save("block.jsonl")
print(json.dumps(m.to_dict()))
"""
    summary = json.loads(here.script(STEPS + program).out)
    assert (summary["peak_bytes"], summary["phases"][1]["calls"]) == (PEAK, 40_000)
    assert has_checkpoint(here.folder / "block.jsonl")
    assert here.vramark("report", "block.jsonl", "--json", "result.json").summary == summary


def test_the_host_is_still_sampled_after_descriptors_were_closed_under_it(machine):
    # The program opens nothing, not even `subprocess`'s pipe: that could get a number which the sampler still uses.
    program = """
        def start(*command):
            return os.posix_spawnp(command[0], command, os.environ)

        with vramark.measure() as m:
            for _ in range(20):
                child = start("sleep", "0.05")
                while os.waitpid(child, os.WNOHANG) == (0, 0):
                    os.closerange(3, 64)
        with vramark.measure() as m:
            os.waitpid(start(sys.executable, "-c", "import time; held = b'x' * (200 << 20); time.sleep(0.5)"), 0)
        assert m.host_peak_bytes > 200 * MiB
    """
    assert "panicked" not in machine().script(program).err


def test_a_running_block_counts_every_step_however_often_it_is_read(machine):
    program = """
with vramark.measure() as m:
    spike()
    for round in range(1, 301):
        steps(100)
        assert (m.peak_bytes, m.phases[1].calls) == (4 * GiB + CONTEXT, 100 * round)
"""
    machine(**FREE).script(STEPS + program)


def test_a_child_can_read_a_measurement_that_a_thread_was_reading_at_the_fork(machine):
    program = """
import threading

with vramark.measure() as m:
    steps(5000)
forks_are_done = False

def read():
    while not forks_are_done:
        str(m)

reader = threading.Thread(target=read)
reader.start()
try:
    for _ in range(30):
        if (pid := os.fork()) == 0:
            signal.alarm(20)
            os._exit(0 if "5000" in str(m).replace(",", "") else 1)
        assert os.waitpid(pid, 0)[1] == 0
finally:
    forks_are_done = True
"""
    machine(**FREE).script(STEPS + program)
