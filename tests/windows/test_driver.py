"""Each command and the package, on a simulated nvml.dll and nvcuda.dll."""

import json
import os
import shutil
import sys
from pathlib import Path

from simdriver.client import GiB, MiB
from support import VRAMARK

HELD = GiB + 300 * MiB


def test_without_sizes_a_run_is_the_cards_growth(wddm):
    wddm.driver.spawn().alloc(2 * GiB)
    result = wddm.run("alloc(GiB); wait_sampled()", "--budget=1G")
    assert (result.code, result.gpu["method"], result.gpu["peak_bytes"]) == (121, "device_delta", HELD)


def test_the_package_measures_and_asks(wddm):
    code = f"""
        with vramark.measure() as m:
            alloc(GiB)
        assert m.growth_bytes == {HELD}, m.to_dict()
        assert [(each.pid, each.used_bytes) for each in vramark.gpus()[0].processes] == [(os.getpid(), None)]
        assert vramark.pick_device() == "cuda:0"
        assert vramark.bench(lambda: work(0.02), warmup=0, runs=3, quiet=True).latency_seconds.min > 0.015
        print(vramark.query("memory.total"))
    """
    assert wddm.script(code).out == "[{'memory.total': 24576}]\n"


def test_a_process_has_its_user_its_command_and_its_age(wddm):
    code = "from simdriver.client import *; alloc(1); print(flush=True); input()"
    program = wddm.start(sys.executable, "-c", code, "two words", "--token", "hunter2")
    program.stdout.readline()
    [process] = json.loads(wddm.vramark("--json", "-").out)["gpus"][0]["processes"]
    assert process["command"][1:] == ["-c", code, "two words", "--token", "***"]
    assert process["user"] == os.environ["USERNAME"] and 0 <= process["age_seconds"] < 120


def test_a_copy_named_nvidia_smi_passes_other_calls_on(wddm, tmp_path):
    folders = [tmp_path / name for name in ["first", "second", "real"]]
    for folder in folders:
        folder.mkdir()
    link, _ = (shutil.copy(VRAMARK + ".exe", folder / "nvidia-smi.exe") for folder in folders[:2])
    env = {"PATH": os.pathsep.join(map(str, folders))}
    assert "CUDA Version: 13.0" in wddm.finish(wddm.start(link, env=env)).out
    (folders[2] / "nvidia-smi.cmd").write_text("@echo real %*\n@exit /b 42\n")
    result = wddm.finish(wddm.start(link, "dmon", "-c", "1", env=env))
    assert (result.code, result.out) == (42, "real dmon -c 1\n")


def test_query_and_the_status_show_a_process_without_a_size(wddm):
    wddm.driver.spawn().alloc(GiB)
    apps = wddm.vramark("query", "--query-compute-apps=used_memory", "--format=csv,noheader")
    assert apps.out == "[N/A]\n"
    assert "python.exe" in wddm.vramark().out


def test_bench_measures_a_row_on_the_gpu(wddm):
    (wddm.folder / "m.py").write_text("from simdriver.client import *\ndef f(*_):\n alloc(GiB)\n return list")
    result = wddm.vramark("bench", "m.py:f", "--device=cuda", "--runs=10", "--json=result.json")
    assert (result.code, result.summary["peak_bytes"]) == (0, HELD)


def test_doctor_passes_without_tracing(wddm):
    result = wddm.vramark("doctor", "--json=-")
    found = json.loads(result.out)
    checks = {check["name"]: check["status"] for check in found["checks"]}
    assert (result.code, checks["known sizes"], checks["tracing"]) == (0, "ok", "warning")
    assert found["system"].startswith("Windows 10.")


def test_estimate_says_that_it_needs_linux_and_still_lists_the_cards(wddm):
    refused = wddm.vramark("estimate", "--", "python", "train.py")
    assert refused.code == 125 and "needs Linux" in refused.err and "WSL2" in refused.err
    assert "a100-80gb" in wddm.vramark("estimate", "--card=list").out


def test_an_older_drivers_folder_is_used_but_never_the_working_folder_or_path(wddm, tmp_path):
    installed = Path(os.environ["SYSTEMROOT"], "System32", "nvml.dll")
    older = tmp_path / "programs" / "NVIDIA Corporation" / "NVSMI"
    older.mkdir(parents=True)
    shutil.copy(installed, older)
    shutil.move(installed, wddm.folder)
    try:
        query = ["query", "--query-gpu=name", "--format=csv,noheader"]
        planted = wddm.vramark(*query, env={"PATH": f"{wddm.folder};{os.environ['PATH']}"})
        found = wddm.vramark(*query, env={"PROGRAMW6432": str(tmp_path / "programs")})
    finally:
        shutil.move(wddm.folder / "nvml.dll", installed)
    assert planted.code != 0 and "No NVIDIA driver" in planted.out + planted.err
    assert found.out == "Simulated GPU\n"
