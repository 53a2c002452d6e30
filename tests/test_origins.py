"""Whose a process is: its user, its command line and its age."""

import json
import os
import pwd
import re
import sys
import time

import psutil
import pytest

from simdriver import GiB
from support import python

USER = pwd.getpwuid(os.getuid()).pw_name
ARGUMENTS = ["--api-key", "hunter2", "--name", "my\x1b[2J run"]


def start_neighbour(here, first="pass"):
    (here.folder / "serve.py").write_text(python(f"alloc(GiB); {first}; print(flush=True); input()")[-1])
    process = here.start(sys.executable, "serve.py", *ARGUMENTS)
    process.stdout.readline()
    return process


def processes(here):
    return json.loads(here.vramark("--json", "-").out)["gpus"][0]["processes"]


@pytest.mark.parametrize("pids", ["local", "threads"])
def test_the_status_and_the_package_give_all_three_with_secrets_masked(machine, pids):
    here = machine(pids=pids)
    neighbour = start_neighbour(here)
    [found] = processes(here)
    assert (found["pid"], found["user"]) == (neighbour.pid, USER)
    assert found["command"] == [sys.executable, "serve.py", "--api-key", "***", "--name", "my\x1b[2J run"]
    assert found["age_seconds"] == pytest.approx(time.time() - psutil.Process(neighbour.pid).create_time(), abs=5)
    table = here.vramark().out
    assert re.search(rf"{neighbour.pid} +1.29 GiB +{USER} +\d+s +python\S* serve.py --api-key \*\*\* --name", table)
    assert "\x1b" not in table
    here.script(f"""
        [found] = vramark.gpus()[0].processes
        assert (found.user, found.command) == ({USER!r}, {found["command"]!r}) and found.age_seconds > 0
        assert found.to_dict().keys() == vramark.GpuProcess.__annotations__.keys()
    """)


def test_watch_shows_them_and_no_file_keeps_them(machine):
    here = machine()
    neighbour = start_neighbour(here)
    files = ["-o=run.jsonl", "--json=a.json", "--html=a.html", "--markdown=a.md"]
    first, *rest = here.vramark("watch", "--duration=1.1s", *files).out.splitlines()
    assert re.search(rf"process {neighbour.pid}: {USER}, \d+s, python\S* serve.py --api-key \*\*\* ", first)
    here.vramark("doctor", "--json=doctor.json")
    kept = [(here.folder / name).read_text() for name in ["doctor.json", *(flag.split("=")[1] for flag in files)]]
    assert str(neighbour.pid) in kept[1] and not any("serve.py" in text for text in kept + rest)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_a_user_without_a_name_has_a_number(machine):
    here = machine()
    start_neighbour(here, "os.setresuid(54321, 0, 0)")
    assert processes(here)[0]["user"] == "54321"


def test_a_hosts_pid_is_not_taken_for_the_local_process_of_that_number(machine):
    here = machine()
    bystander = here.start("cat")
    here.driver.set_process(bystander.pid, 2 * GiB)
    here.driver.set_process(4_999_999, GiB)
    unknown = dict.fromkeys(["name", "user", "command", "age_seconds", "shared_bytes"])
    assert processes(here) == [
        {"pid": bystander.pid, "used_bytes": 2 * GiB, **unknown},
        {"pid": 4_999_999, "used_bytes": GiB, **unknown},
    ]
    assert here.vramark("--query-compute-apps=name", "--format=csv,noheader").out == "[Not Found]\n" * 2
    for command in [], ["watch", "--duration=0.1s"]:
        assert here.vramark(*command).out.count("not visible from here") == 2
