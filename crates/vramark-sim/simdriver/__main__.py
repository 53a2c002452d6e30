"""Runs a command on a simulated machine: python -m simdriver [--gpus N] [--runtime] COMMAND..."""

import argparse
import subprocess
import sys
import tempfile

from . import Driver, build

parser = argparse.ArgumentParser(prog="python -m simdriver", description=__doc__)
parser.add_argument("--gpus", type=int, default=1)
parser.add_argument("--pids", default="local", choices=["local", "host", "empty", "no_memory", "unsupported"])
parser.add_argument("--runtime", action="store_true", help="also stand in for the CUDA runtime and maths libraries")
parser.add_argument("command", nargs=argparse.REMAINDER)
arguments = parser.parse_args()
build()
if arguments.command:
    with tempfile.TemporaryDirectory() as directory:
        driver = Driver(directory, gpus=arguments.gpus, runtime=arguments.runtime, pids=arguments.pids)
        sys.exit(subprocess.call(arguments.command, env=driver.env))
