"""Programs that a preloaded library could harm: those with sanitisers, of other users, or that outlive vramark."""

import os
import shutil
import stat
import struct
import subprocess
import uuid
from pathlib import Path

import pytest

from simdriver import GiB, libraries
from support import ROOT, python

CLIENTS = ROOT / "tests/clients"
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


def build(here, compiler, *flags):
    """Builds threads.c, and returns the environment for it. It skips a build that does not run here on its own."""
    if not shutil.which(compiler):
        pytest.skip(f"it needs {compiler}")
    low, high = struct.unpack("qq", uuid.UUID(here.driver.uuid()[4:]).bytes)
    stub = ["cc", "-shared", "-fPIC", f"-DUUID_LOW={low}L", f"-DUUID_HIGH={high}L", CLIENTS / "stub_driver.c"]
    subprocess.run([*stub, "-o", "libcuda.so.1"], cwd=here.folder, check=True)
    program = [compiler, *flags, CLIENTS / "threads.c", "-o", "program", "-L.", "-l:libcuda.so.1", "-ldl", "-pthread"]
    folders = [here.folder, libraries.folder("nvml")]
    if "-shared-libsan" in flags:
        folders.append(subprocess.check_output([compiler, "-print-runtime-dir"], text=True).strip())
    env = {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
    is_built = subprocess.run(program, cwd=here.folder, capture_output=True).returncode == 0
    if not is_built or here.finish(here.start("./program", env=env)).code != 7:
        pytest.skip("this sanitiser does not work here")
    return env


@pytest.mark.parametrize(
    "command",
    [
        "gcc -fsanitize=address",
        "gcc -fsanitize=address -static-libasan",
        "gcc -fsanitize=thread",
        "gcc -fsanitize=thread -static-libtsan",
        "gcc -fsanitize=leak",
        "gcc -fsanitize=undefined",
        "clang -fsanitize=address",
        "clang -fsanitize=address -shared-libsan",
        "clang -fsanitize=thread",
        "clang -fsanitize=leak",
        "clang -fsanitize=memory",
    ],
)
def test_a_grandchild_with_a_sanitiser_runs_and_is_traced(machine, command):
    here = machine()
    env = build(here, *command.split())
    for flag in "--trace", "--lines":
        result = here.run(["sh", "-c", "ASAN_OPTIONS=detect_leaks=1 ./program 2>&1"], flag, env=env)
        assert (result.code, result.out, result.gpu["traced_peak_bytes"]) == (7, "", GiB)
    assert [line["function"] for line in result.gpu["lines"]] == ["main"]


def test_address_sanitiser_keeps_the_users_options_and_preloads(machine):
    here = machine()
    env = build(here, "gcc", "-fsanitize=address") | {"ASAN_OPTIONS": "exitcode=42"}
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    for preload in [[], [f"export LD_PRELOAD={runtime}:$LD_PRELOAD;"]]:
        result = here.run(["sh", "-c", " ".join([*preload, "./program overflow"])], "--trace", env=env)
        assert result.code == 42 and "heap-buffer-overflow" in result.err


def test_thread_sanitiser_still_sets_the_status_of_a_quick_exit(machine):
    here = machine()
    result = here.run(["./program", "race"], "--trace", env=build(here, "gcc", "-fsanitize=thread"))
    assert result.code == 66 and "data race" in result.err


@as_root
def test_a_child_of_another_user_hears_nothing_and_can_change_nothing(machine, tmp_path):
    (tmp_path / "home").mkdir(mode=0o700)
    script = 'echo "$LD_PRELOAD"; test -w "$LD_PRELOAD" -o -w "${LD_PRELOAD%/*}" -o -w "$VRAMARK_TRACE"; echo $?'
    code = f"os.umask(0o77); subprocess.run(['sh', '-c', {script!r}], user={NOBODY}, group={NOBODY}, stderr=1, cwd='/')"
    result = machine().run(code, "--trace", env={"XDG_CACHE_HOME": str(tmp_path / "home")})
    library, can_write = result.out.splitlines()
    assert can_write == "1" and stat.S_IMODE(Path(library).stat().st_mode) == 0o644


@as_root
def test_what_a_child_of_another_user_takes_has_escaped(machine):
    code = f"call('cuInit', 0); os.seteuid({NOBODY}); alloc(4 * GiB); os.seteuid(0); wait_sampled()"
    result = machine().run(code, "--limit=2G")
    assert (result.code, result.gpu["peak_bytes"] > 4 * GiB) == (125, True) and "limit_not_enforced" in result.warnings


def test_a_child_that_outlives_vramark_starts_programs_as_usual(machine):
    here = machine()
    later = python("alloc(4 * GiB); print('ran')")
    run = here.start_run(f"if os.fork() == 0: input(); os.dup2(1, 2); os.execv(sys.executable, {later})", "--limit=1G")
    run.wait()
    assert here.finish(run, "\n").out == "ran\n"


def test_tracing_needs_no_temporary_folder(machine, tmp_path):
    result = machine().run("free(alloc(GiB))", "--trace", env={"TMPDIR": str(tmp_path / "missing")})
    assert (result.code, result.gpu["traced_peak_bytes"]) == (0, GiB)
