"""Tests vramark on this machine's first GPU, which should be idle. Run it with the Python that has your frameworks.

It needs no network, and installs only beside itself. It leaves claims.md, figures.json and recordings.zip in FOLDER.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KIT = Path(__file__).resolve().parent
WHEELS, SITE, TESTS = KIT / "wheels", KIT / "site", KIT / "tests"
#: Kept back from the time limit, for ending the last test.
CLOSING_SECONDS = 10


def install() -> None:
    """With the kit's own pip, since this Python may have none."""
    shutil.rmtree(SITE, ignore_errors=True)
    pip = [sys.executable, next(WHEELS.glob("pip-*.whl")) / "pip", "--isolated", "--quiet"]
    flags = ["--no-index", "--no-deps", "--no-cache-dir", "--root-user-action=ignore", "--target", SITE]
    if subprocess.call([*pip, "install", *flags, *WHEELS.glob("*.whl")]):
        sys.exit(f"The kit did not install. It needs Python 3.10 or later, and leave to write in {KIT}.")
    if subprocess.call([SITE / "bin/vramark", "--version"]):
        sys.exit("vramark does not start here. Make the kit on a system whose C library is no newer than this one's.")


def put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def run_tests(folder: Path, deadline: float, selection: str) -> int:
    put_first("PATH", SITE / "bin")
    put_first("PYTHONPATH", SITE)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.path[:0] = [str(SITE), str(TESTS)]
    import pytest
    from claims import Claims

    claims = Claims(folder, deadline)
    # No setting of a project around the kit may reach its tests.
    flags = ["-c", os.devnull, f"--rootdir={TESTS}", f"--confcutdir={TESTS}", "-p", "no:cacheprovider"]
    with tempfile.TemporaryDirectory() as scratch:
        flags += ["-p", "pytest_timeout", "-v", "--tb=short", f"--basetemp={scratch}/tests", "-k", selection]
        code = pytest.main([*flags, str(TESTS)], plugins=[claims])
    print(claims.table())
    if not claims.any_ran():
        sys.exit("Nothing was tested. The table gives the reasons, and `vramark doctor` what is wrong with a GPU.")
    return int(code)


def main() -> int:
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where the results go")
    parser.add_argument("--minutes", type=float, default=8, help="the time limit [default: 8]")
    parser.add_argument("-k", default="", metavar="WORDS", help="run only the tests that match, as in pytest")
    arguments = parser.parse_args()
    if not WHEELS.is_dir():
        parser.error("there are no wheels beside this script; run the copy that `make hardware-kit` writes")
    if (arguments.folder / "figures.json").exists():
        parser.error(f"{arguments.folder} holds an earlier run's results; name another folder")
    try:
        arguments.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {arguments.folder} ({error.strerror}); name another folder")
    install()
    return run_tests(arguments.folder.resolve(), started + 60 * arguments.minutes - CLOSING_SECONDS, arguments.k)


if __name__ == "__main__":
    sys.exit(main())
