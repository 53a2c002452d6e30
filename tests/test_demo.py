import os
import re
import subprocess
import sys

from support import ROOT


def test_the_demo_finds_the_true_peak():
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT / "crates" / "vramark-sim")}
    done = subprocess.run([sys.executable, ROOT / "demo/demo.py"], env=env, capture_output=True, text=True, check=True)
    out = done.stdout
    assert "The likely leak is hoard.py:14" in done.stderr
    truth, answer = re.findall(r"(?:true peak|answer) +(\S+) GiB", out)
    assert truth == answer and "Ran 10 images" in out and "It takes 3.29 GiB, needs 1.31 GiB." in out
