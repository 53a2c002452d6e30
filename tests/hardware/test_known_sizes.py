"""Known sizes, taken through real frameworks. Run them on an otherwise idle GPU."""

import json
import os
import shutil
import sys

import pytest

MiB, GiB = 1 << 20, 1 << 30
#: Frameworks load kernels and round sizes up as they go.
SLACK = 96 * MiB


def test_the_doctor_is_content(host, record_property):
    """`doctor` finds the sizes that it takes"""
    code, diagnosis = host.vramark("doctor", "--python", sys.executable)
    record_property("checks", diagnosis["checks"])
    assert code == 0


def test_a_block_grows_by_what_it_takes(framework, record_property):
    """A block that takes 1 GiB grows by 1 GiB"""
    block = framework.script("""
        import vramark
        with vramark.measure() as m:
            held = take(GiB); time.sleep(0.3)
        print(json.dumps(m.to_dict()))
    """)
    record_property("block", block)
    assert block["growth_bytes"] == pytest.approx(GiB, abs=SLACK) and block["peak_bytes"] < 3 * GiB


def test_a_run_sees_a_short_spike(framework, record_property):
    """`run` sees 1 GiB that is held for 20 ms"""
    spike = "time.sleep(0.5); held = take({}); time.sleep(0.02); del held; give_back(); time.sleep(0.5)"
    codes, gpus = zip(*(framework.run(spike.format(size), "--require-gpu") for size in (MiB, GiB)), strict=True)
    small, large = (gpu["peak_bytes"] for gpu in gpus)
    record_property("peak_bytes", {"without": small, "with": large})
    assert codes == (0, 0) and large - small == pytest.approx(GiB, abs=SLACK)


def test_a_neighbour_stays_out(framework, record_property):
    """A neighbour's 2 GiB stay out of the peak"""
    code = "held = take(GiB); time.sleep(1)"
    exit_alone, alone = framework.run(code)
    neighbour = framework.host.start(framework.command("held = take(2 * GiB); print(flush=True); sys.stdin.read()"))
    assert neighbour.stdout.readline()
    exit_beside, beside = framework.run(code)
    record_property("peak_bytes", {"alone": alone["peak_bytes"], "beside": beside["peak_bytes"]})
    assert (exit_alone, exit_beside) == (0, 0) and alone["peak_bytes"] > GiB
    assert beside["peak_bytes"] == pytest.approx(alone["peak_bytes"], abs=SLACK)


def test_a_context_shows_from_outside_on_a_real_card(host, record_property):
    """A process with a context is told from its forked child, and from a parent that has only loaded CUDA"""
    if "SIMDRIVER" in os.environ:
        pytest.skip("the simulator has no devices to map")
    parent = host.start(host.program("family"))
    pids = json.loads(parent.stdout.readline())
    recording = host.folder / "watch.jsonl"
    host.vramark("watch", f"--pid={parent.pid}", "--duration=0.3s", "--output", recording)
    records = map(json.loads, recording.read_text().splitlines())
    [newcomer] = [record for record in records if record.get("type") == "newcomer" and record["pid"] == pids["worker"]]
    record_property("newcomer", newcomer)
    assert (newcomer["in_use"], set(newcomer["possible"])) == ([pids["worker"]], {parent.pid, pids["fork"]})


def test_what_lies_beyond_pytorchs_reserved(host, record_property):
    """The traced peak is NVML's figure, and what was allocated is no less than PyTorch's reserved"""
    host.need("torch")
    code, result = host.vramark("run", "--trace", command=host.program("layers"))
    assert code == 0
    steps = json.loads(result["output"])
    record_property("bytes_after", steps)
    highest = max(step["reserved"] + step["card_less_reserved"] for step in steps.values())
    assert result["peak_bytes"] == pytest.approx(highest, abs=SLACK)
    assert max(gpu["traced_peak_bytes"] or 0 for gpu in result["gpus"]) >= steps["graph"]["reserved"]


def test_fields_agree_with_nvidia_smi(host, record_property):
    """`--query-gpu` prints what nvidia-smi prints"""
    if not shutil.which("nvidia-smi") or "SIMDRIVER" in os.environ:
        pytest.skip("it needs the real nvidia-smi")
    fields = "index,name,uuid,pci.bus_id,driver_version,memory.total,memory.reserved,power.limit,compute_cap"
    ours, theirs = (host.run([tool, f"--query-gpu={fields}", "--format=csv"]) for tool in (host.command, "nvidia-smi"))
    record_property("output", {"vramark": ours, "nvidia-smi": theirs})
    assert ours == theirs and ours[0] == 0
