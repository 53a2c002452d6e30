"""The files through which blocks reach the run around them, under a reader that stops and on a disk that fills."""

import fcntl
import json
import signal

from simdriver import MiB
from support import step, until

LONG_BLOCKS = """
    import vramark
    print(flush=True); input()
    for _ in range({count}):
        with vramark.measure(chr(1) * 1000): pass
    print("done", flush=True); input()
"""


def run_without_a_reader(here, fate, count):
    """A run whose program has made `count` blocks of 6 kB since vramark got a signal."""
    run = here.start_run(LONG_BLOCKS.format(count=count), env={"TMPDIR": str(here.folder)})
    run.stdout.readline()
    run.send_signal(fate)
    if fate == signal.SIGKILL:
        run.wait()
        # Its helper process has the lock too, and takes a moment longer to end.
        with next(here.folder.glob("vramark-phases-*/lock")).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
    assert step(run) == "done\n"
    return run


def room_taken(here):
    return sum(path.stat().st_size for path in here.folder.glob("vramark-*/*"))


def test_a_stopped_reader_catches_up(machine):
    here = machine()
    run = run_without_a_reader(here, signal.SIGSTOP, 500)
    run.send_signal(signal.SIGCONT)
    result = here.finish(run, "\n")
    assert result.summary["phases"][0]["calls"] == 500 and "phases_lost" not in result.warnings
    assert not [*here.folder.glob("vramark-*")]


def test_a_reader_that_stays_stopped_does_not_let_the_folder_fill(machine):
    here = machine()
    run = run_without_a_reader(here, signal.SIGSTOP, 1500)
    assert 7 * MiB < room_taken(here) < 9 * MiB
    run.send_signal(signal.SIGCONT)
    result = here.finish(run, "\n")
    assert "phases_lost" in result.warnings and "8 MiB of them were waiting" in " ".join(result.err.split())
    assert (result.code, [*here.folder.glob("vramark-*")]) == (0, [])


def test_the_program_clears_up_after_a_killed_reader(machine):
    here = machine()
    run = run_without_a_reader(here, signal.SIGKILL, 1)
    assert not [*here.folder.glob("vramark-phases-*")]
    here.finish(run, "\n")


def test_a_limit_on_the_size_of_files_loses_no_phase(machine):
    code = """
        import resource, vramark
        with vramark.measure("first"): pass
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))
        for _ in range(500):
            with vramark.measure("step"): pass
    """
    result = machine().run(code)
    assert (result.code, [phase["calls"] for phase in result.summary["phases"]]) == (0, [1, 500])
    assert not result.warnings & {"phases_lost", "unfinished_phase"}


def test_what_an_older_package_has_written_takes_no_room_once_it_is_read(machine):
    code = """
        path = os.environ["VRAMARK_CHANNEL"].split(":", 2)[2]
        with open(path, "a") as file: file.write(('{"version":1,"type":"new"}' + " " * 1000 + "\\n") * 2000)
        print(flush=True); input()
    """
    here = machine()
    run = here.start_run(code, env={"TMPDIR": str(here.folder)})
    run.stdout.readline()
    [shared] = here.folder.glob("vramark-*/vramark-*")
    until(lambda: shared.stat().st_blocks * 512 < 100_000)
    assert here.finish(run, "\n").code == 0


def test_the_channel_skips_what_it_does_not_know(machine):
    enter = {"type": "enter", "id": 1, "parent": None, "caller": {"pid": 1, "place": None}, "unix_ns": 0, "new": 1}
    lines = [
        {"version": 2, **enter, "name": "later"},
        {"version": 1, "type": "new"},
        {"version": 1, **enter, "name": "ok"},
    ]
    text = "\n".join(["\0{cut", *map(json.dumps, lines), "{"])
    code = f"open(os.environ['VRAMARK_CHANNEL'].split(':', 2)[2], 'a').write({text!r})\nimport vramark\n"
    phases = machine().run(code + "with vramark.measure('own'): pass").summary["phases"]
    assert [phase["name"] for phase in phases] == ["ok", "own"]
    for value in "", "junk", "9:1:/", "1:1:/no/such/file":
        machine().script("with vramark.measure(): pass", env={"VRAMARK_CHANNEL": value})
