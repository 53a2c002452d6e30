"""`vramark run` leaves the command alone: its streams, terminal, signals and exit status."""

import os
import pty
import signal

import psutil
import pytest

from simdriver import MiB
from support import VRAMARK, python, step, until

COUNT_SIGNALS = """
    got = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: got.append(number))
    signal.signal(signal.SIGUSR2, lambda *_: sys.exit(len(got)))
    print("ready", flush=True)
    while not got: time.sleep(0.001)
    print("got", flush=True)
    while True: time.sleep(0.001)
"""


def test_streams_pass_through_and_nothing_is_written(machine):
    here = machine()
    result = here.vramark("run", "sh", "-c", "cat; echo oops >&2; exit 7", stdin="in\n")
    assert (result.code, result.out) == (7, "in\n") and result.err.startswith("oops\n") and "exit 7" in result.err
    assert os.listdir(here.folder) == ["driver0"]


def test_the_command_inherits_just_what_it_would_have(machine):
    here = machine()
    look = "grep -E '^Sig(Blk|Ign)' /proc/self/status | cut -c1-7,18-; ls /proc/self/fd;"
    look += "env | grep -v -e ^_= -e ^VRAMARK_ | sort"
    plain, measured = (
        here.finish(here.start("sh", "-c", 'trap "" HUP PIPE; exec "$@" <&-', "-", *prefix, "sh", "-c", look)).out
        for prefix in ([], [VRAMARK, "run", "--"])
    )
    assert plain == measured


def test_an_ignored_sigchld_does_not_lose_the_exit_status(machine):
    ignore = lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # noqa: E731
    assert machine().run(["sh", "-c", "exit 9"], preexec_fn=ignore).code == 9


def test_death_by_signal_is_128_plus_its_number_and_beats_the_budget(machine):
    result = machine().run("alloc(GiB); wait_sampled(); os.kill(os.getpid(), 9)", "--budget", "1M")
    assert result.code == result.summary["exit_code"] == 137 and result.summary["budget"]["verdict"] == "fail"


def test_a_failed_command_passes_no_budget(machine):
    result = machine().run("alloc(GiB); wait_sampled(); sys.exit(3)", "--budget", "8G")
    assert (result.code, result.summary["budget"]["verdict"]) == (3, "inconclusive")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_arrives_exactly_once(machine, send, number):
    here = machine()
    run = here.start_run(COUNT_SIGNALS, start_new_session=True)
    run.stdout.readline()
    send(run.pid, number)
    run.stdout.readline()
    run.send_signal(signal.SIGUSR2)
    assert here.finish(run).code == 1


def test_the_terminal_is_the_commands_and_ctrl_c_arrives_once(machine):
    here = machine()
    pid, terminal = pty.fork()
    if pid == 0:
        program = python("    assert os.isatty(0) and os.tcgetpgrp(1) == os.getpgrp()" + COUNT_SIGNALS)
        os.execve(VRAMARK, [VRAMARK, "run", "--", *program], here.driver.env)
    with open(terminal, "r+b", buffering=0) as screen:
        assert b"ready" in screen.readline()
        screen.write(b"\x03")
        assert b"got" in screen.readline()
        os.kill(pid, signal.SIGUSR2)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 1


def test_ctrl_c_breaks_off_a_shells_loop(machine):
    here = machine()
    loop = f"for _ in 1 2; do {VRAMARK} run -- sh -c 'echo ready; exec cat'; echo next; done"
    shell = here.start("bash", "-c", loop, start_new_session=True)
    shell.stdout.readline()
    os.killpg(shell.pid, signal.SIGINT)
    shell.wait()
    result = here.finish(shell)
    assert (result.code, result.out) == (-signal.SIGINT, "") and "exit 130" in result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGRTMIN + 1, signal.SIGPWR])
def test_any_signal_reaches_the_command(machine, number):
    here = machine()
    run = here.start_run(["sh", "-c", "echo ready; exec cat"])
    run.stdout.readline()
    run.send_signal(number)
    assert run.wait() == 128 + number


def test_ctrl_z_stops_both_and_they_go_on(machine):
    here = machine()
    run = here.start_run("print(os.getpid(), flush=True); input(); print('on')", preexec_fn=os.setpgrp)
    both = [psutil.Process(int(run.stdout.readline())), psutil.Process(run.pid)]
    os.killpg(run.pid, signal.SIGTSTP)
    until(lambda: all(process.status() == "stopped" for process in both))
    os.killpg(run.pid, signal.SIGCONT)
    assert step(run) == "on\n" and here.finish(run).code == 0


def test_commands_that_cannot_start_leave_old_results_alone(machine, tmp_path):
    (tmp_path / "old").write_text("kept")
    here = machine()
    for command, code in [("no-such-command", 127), ("./old", 126), ("/tmp", 126)]:
        result = here.vramark("run", "-o", "old", "--json", "new", "--", command)
        assert result.code == code and command in result.err
    assert (tmp_path / "old").read_text() == "kept" and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--budget", "8"], "no unit"),
        (["--budget", "-1G"], "not a size"),
        (["--interval", "0ms"], "above zero"),
        (["--interval", "1us"], "between"),
        (["--json", "-"], "standard output"),
        (["--json", "missing/x"], "create its folder"),
        (["-o", "."], "directory"),
        (["-o", "x", "--json", "./x"], "named twice"),
        (["--bugdet", "1G"], "--budget"),
    ],
)
def test_bad_arguments_are_refused_before_the_command_starts(machine, flags, cause):
    result = machine().vramark("run", *flags, "--", "echo", "ran")
    assert (result.code, result.out) == (125, "") and cause in result.err


def test_host_memory_counts_shared_pages_once(machine):
    code = """
        shared = b"x" * (200 * MiB)
        for _ in range(3):
            if os.fork() == 0:
                own = b"y" * (50 * MiB); sys.stdin.read(); os._exit(0)
        for _ in range(3): os.wait()
    """
    here = machine()
    run = here.start_run(code, "-o", "run.jsonl")
    until(lambda: any(host["bytes"] > 350 * MiB for host in here.recorded("host")))
    assert 350 * MiB < here.finish(run).summary["host_peak_bytes"] < 430 * MiB


def test_host_memory_catches_a_short_lived_child(machine):
    result = machine().run(["sh", "-c", '"$@"; true', "-", *python("b'x' * (150 * MiB)")])
    assert 150 * MiB < result.summary["host_peak_bytes"] < 200 * MiB
