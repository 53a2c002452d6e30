"""Inside a real gVisor sandbox, if `runsc` is installed. It has no `VmHWM`, and does not say which pages are shared."""

import json
import shutil

import pytest

from simdriver import MiB
from support import VRAMARK, python

pytestmark = pytest.mark.skipif(not shutil.which("runsc"), reason="gVisor's runsc is absent")

TAKE = "taken = b'x' * (200 * MiB)\n"


def sandboxed(here, code):
    runsc = ["runsc", f"--root={here.folder / 'runsc'}", "--rootless", "--network=none", "do"]
    # What is written in the sandbox stays there.
    run = ["sh", "-c", '"$@" && cat result.json', "sh", VRAMARK, "run", "--json=result.json", "--", *python(code)]
    result = here.finish(here.start(*runsc, *run))
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_one_process_has_its_host_peak(machine):
    assert 200 * MiB < sandboxed(machine(), TAKE + "del taken")["host_peak_bytes"] < 260 * MiB


def test_forked_workers_are_not_counted_once_each(machine):
    fork = """
reader, writer = os.pipe()
if not os.fork(): os.close(writer); os.read(reader, 1); os._exit(0)
wait_sampled(listed=False, calls=500)
"""
    summary = sandboxed(machine(), TAKE + fork)
    assert summary["host_peak_bytes"] is None
    assert "host_memory_unknown" in {warning["code"] for warning in summary["warnings"]}
