"""It loads CUDA and starts a worker, which makes a context and forks. They all wait for their input to end."""

import ctypes
import json
import os
import subprocess
import sys

if sys.argv[1:] == ["worker"]:
    import card

    card.make_context()
    if fork := os.fork():
        print(json.dumps({"worker": os.getpid(), "fork": fork}), flush=True)
    sys.stdin.read()
else:
    ctypes.CDLL("libcuda.so.1")
    subprocess.run([sys.executable, __file__, "worker"], check=True)
