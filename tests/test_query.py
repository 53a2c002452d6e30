"""`vramark query` and bare `vramark`."""

import datetime
import json
import re
import signal

import pytest

from simdriver import CONTEXT_BYTES, GiB, Gpu, MiB
from support import ROOT, VRAMARK, until

CAPTURES = ROOT.parent / "shared" / "data" / "nvidia-smi"
needs_captures = pytest.mark.skipif(not CAPTURES.exists(), reason="the captures of the real nvidia-smi are not here")

#: Each field, nvidia-smi's way of printing it, and how nvidia-ml-py reads it.
AGAINST_PYNVML = {
    "name": ("{}", "GetName(h)"),
    "serial": ("{}", "GetSerial(h)"),
    "pci.device_id": ("0x{:08X}", "GetPciInfo(h).pciDeviceId"),
    "pci.sub_device_id": ("0x{:08X}", "GetPciInfo(h).pciSubSystemId"),
    "pcie.link.gen.current": ("{}", "GetCurrPcieLinkGeneration(h)"),
    "pcie.link.width.max": ("{}", "GetMaxPcieLinkWidth(h)"),
    "utilization.memory": ("{} %", "GetUtilizationRates(h).memory"),
    "encoder.stats.averageFps": ("{}", "GetEncoderStats(h)[1]"),
    "fan.speed": ("{} %", "GetFanSpeed(h)"),
    "power.draw.instant": ("{:.2f} W", "GetFieldValues(h, [NVML_FI_DEV_POWER_INSTANT])[0].value.uiVal / 1000"),
    "power.max_limit": ("{:.2f} W", "GetPowerManagementLimitConstraints(h)[1] / 1000"),
    "enforced.power.limit": ("{:.2f} W", "GetEnforcedPowerLimit(h) / 1000"),
    "clocks.sm": ("{} MHz", "GetClockInfo(h, NVML_CLOCK_SM)"),
    "clocks.video": ("{} MHz", "GetClockInfo(h, NVML_CLOCK_VIDEO)"),
    "clocks.max.mem": ("{} MHz", "GetMaxClockInfo(h, NVML_CLOCK_MEM)"),
    "ecc.errors.corrected.aggregate.total": (
        "{}",
        "GetTotalEccErrors(h, NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_AGGREGATE_ECC)",
    ),
}


def ask(here, fields, *flags, form="csv,noheader"):
    return here.vramark(f"--query-gpu={fields}", f"--format={form}", *flags)


def shape(text):
    """A value with its digits blanked: its leading number as a whole, and the later ones one by one."""
    return re.sub(r"^\d+|(?<=^P)\d+", "9", re.sub(r"(?<=[.x/: ])[\dA-F]+", lambda found: "9" * len(found[0]), text))


@pytest.mark.parametrize("version", ["470.256.02", "580.65.06"])
def test_signed_values_and_driver_models(machine, version):
    here = machine(version=version)
    here.driver.set_values(field82=2**32 - 5, field82_type=5, driver_model=0, pending_driver_model=1)
    assert ask(here, "temperature.memory,driver_model.current,driver_model.pending").out == "-5, WDDM, TCC\n"


def test_headers_units_and_rounding(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(GiB + 1)
    fields = "index,gpu_name, memory.used,memory.free,power.draw,mig.mode.current"
    assert here.vramark("query", "--query-gpu", fields, "--format=csv").out == (
        "index, name, memory.used [MiB], memory.free [MiB], power.draw [W], mig.mode.current\n"
        "0, Simulated GPU, 1357 MiB, 22820 MiB, 291.00 W, [N/A]\n"
        "1, Simulated GPU, 32 MiB, 24144 MiB, 291.00 W, [N/A]\n"
    )
    assert ask(here, "memory.total", "-i", "1", form="nounits,csv").out == "memory.total [MiB]\n24576\n"
    stamp = ask(here, "timestamp", "-i0").out.strip()
    assert abs(datetime.datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S.%f") - datetime.datetime.now()).total_seconds() < 60


@pytest.mark.parametrize("version", ["580.65.06", "470.256.02"])
def test_values_agree_with_nvidias_own_bindings(machine, version):
    here = machine(version=version)
    reads = ", ".join(f"{form!r}.format(nvmlDevice{call})" for form, call in AGAINST_PYNVML.values())
    expected = here.script(
        f"from pynvml import *; nvmlInit(); h = nvmlDeviceGetHandleByIndex(0); print({reads}, sep=', ')"
    )
    assert ask(here, ",".join(AGAINST_PYNVML)).out == expected.out
    here.driver.set_values(reasons=0x44)
    reasons = ",".join(
        f"clocks_throttle_reasons.{name}" for name in ["active", "sw_power_cap", "hw_slowdown", "hw_thermal_slowdown"]
    )
    assert ask(here, reasons).out == "0x0000000000000044, Active, Not Active, Active\n"


@needs_captures
def test_fields_match_the_real_captures(machine):
    here = machine()
    read = set(re.findall(r'"(\S+)"', here.vramark("--help-query-gpu").out))
    headings, values = (line.split(", ") for line in (CAPTURES / "linux_l40s_595.80.gpu.csv").read_text().splitlines())
    real = {heading: value for heading, value in zip(headings, values, strict=True) if heading.split()[0] in read}
    ours = ask(here, ",".join(heading.split()[0] for heading in real), form="csv").out.splitlines()
    assert len(real) >= 70 and ours[0].split(", ") == list(real)
    for (heading, value), own in zip(real.items(), ours[1].split(", "), strict=True):
        if re.match(r"P?\d", value) and "N/A" not in own and "version" not in heading:
            assert shape(own) == shape(value), heading

    for line in (CAPTURES / "fields.gpu.txt").read_text().splitlines():
        names = set(line.split())
        assert names <= read or all("does not read" in ask(here, name).err for name in names), line
    apps = (CAPTURES / "linux_l40s_595.80.apps.csv").read_text().splitlines()[0]
    assert here.vramark("--query-compute-apps", apps.replace(" [MiB]", "")).out == apps + "\n"


def test_compute_apps_and_the_list(machine):
    here = machine(gpus=[Gpu(), Gpu(mig=[10 * GiB])])
    worker = here.driver.spawn()
    worker.alloc(GiB)
    here.driver.set_process(1, GiB, lists=["graphics"])
    flags = ["--query-compute-apps=pid,used_memory,gpu_uuid,name", "--format=csv,noheader"]
    assert re.fullmatch(rf"{worker.pid}, 1324 MiB, {here.driver.uuid(0)}, \S*python\S*\n", here.vramark(*flags).out)
    here.driver.set(pids="no_memory")
    assert ", [N/A], " in here.vramark(*flags).out
    assert here.vramark("-L").out.splitlines()[1:] == [
        f"GPU 1: Simulated GPU (UUID: {here.driver.uuid(1)})",
        f"  MIG 1g.10gb     Device  0: (UUID: {here.driver.uuid(2)})",
    ]


def test_gpus_are_named_in_every_way(machine):
    here = machine(gpus=4)
    ids = f"3,{here.driver.uuid(0)},00000000:03:00.0,0000:02:00.0,01:00.0,1320000000002"
    assert ask(here, "index", f"--id={ids}").out.split() == list("302102")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["--query-gpu=memory.usde"], 2, '"memory.used"?'),
        (["--query-gpu=fabric.state"], 2, "does not read"),
        (["--query-gpu=zzz"], 2, "--help-query-gpu"),
        (["--query-gpu=name", "--format=xml"], 2, "noheader"),
        (["--query-gpu=name", "-lms", "0"], 2, "0"),
        (["--query-gpu=name", "-f", "missing/x"], 2, "folder"),
        (["-i", "0", "-pl", "100"], 2, "never"),
        (["query", "dmon", "-c", "1"], 2, "dmon"),
        (["query"], 2, "--query-gpu"),
        (["--query-gpu=name", "-i", "7"], 6, "No devices"),
    ],
)
def test_refusals_have_nvidia_smis_codes(machine, arguments, code, said):
    result = machine().vramark(*arguments)
    assert (result.code, result.out) == (code, "") and said in result.err


@pytest.mark.parametrize(
    ("settings", "code"), [({"init_error": 9}, 9), ({"init_error": 18}, 18), ({"gpus": 0}, 6), ({"init_error": 28}, 6)]
)
def test_driver_failures_have_nvidia_smis_codes(machine, settings, code):
    here = machine(**settings)
    assert (here.vramark("-L").code, here.vramark().code) == (code, 123)


@pytest.mark.parametrize(("fault", "code"), [("lost", 15), ("hang", 255), ("no_permission", 4)])
def test_one_bad_gpu_hides_no_other(machine, fault, code):
    here = machine(gpus=3)
    here.driver.fault(fault, gpu=1)
    result = ask(here, "index,memory.used")
    assert (result.code, result.out) == (code, "0, 32 MiB\n2, 32 MiB\n") and "GPU 1" in result.err
    status = json.loads(here.vramark("--json", "-").out)
    assert [gpu["used_bytes"] for gpu in status["gpus"]] == [32 * MiB, None, 32 * MiB] and status["gpus"][1]["error"]


def test_loops_flush_each_row_and_end_quietly(machine):
    here = machine(gpus=2)
    first, second = (here.driver.uuid(gpu) + "\n" for gpu in range(2))
    loop = here.start(VRAMARK, "--query-gpu=uuid", "--format=csv", "-lms", "10")
    assert [loop.stdout.readline() for _ in range(4)] == ["uuid\n", first, second, first]
    here.driver.fault("hang", gpu=0)
    until(lambda: [loop.stdout.readline() for _ in range(2)] == [second, second])
    loop.stdout.close()
    assert loop.wait() == 0 and loop.stderr.read().count("\n") == 1

    here.driver.fault(None)
    loop = here.start(VRAMARK, "--query-gpu=index", "--format=csv,noheader", "-l", "-f", "log.csv")
    until(lambda: (here.folder / "log.csv").exists() and (here.folder / "log.csv").read_text() == "0\n1\n")
    loop.send_signal(signal.SIGINT)
    assert loop.wait() == 0


def test_the_table_shows_gpus_and_processes_safely(machine):
    here = machine(gpus=[Gpu(name=b"=RTX \xff\x1b[2J, x"), Gpu(unified=True)])
    worker = here.driver.spawn()
    worker.alloc(GiB)
    table = here.vramark().out
    assert re.search(rf"1.32 GiB +22.3 GiB +84% +291 W +61 °C\n +{worker.pid} +1.29 GiB .*python", table)
    assert "\x1b" not in table + here.vramark("-L").out
    assert ask(here, "name", "-i", "0").out == '"\'=RTX \ufffd\\u{1b}[2J, x"\n'
    first, second = json.loads(here.vramark("--json", "-").out)["gpus"]
    assert first["processes"][0]["used_bytes"] == GiB + CONTEXT_BYTES and second["used_bytes"] is None


def test_every_subcommand_has_an_example_and_completions(machine):
    here = machine()
    listed = here.vramark("--help").out.partition("Commands:")[2].partition("Options:")[0]
    script = here.vramark("completions", "bash").out
    for name in set(re.findall(r"^  (\w+)", listed, re.M)) - {"help"}:
        assert f"\n  vramark {name}" in here.vramark(name, "--help").out and name in script
    assert here.finish(here.start("bash", "-n"), script).code == 0
