"""How soon a GiB shows in the card's figure and in the list, and how soon it leaves after a free and after a kill."""

import json
import subprocess
import sys
import time

import card
import readings
from card import GiB

PATIENCE_SECONDS = 3
HOLDER = "import card; card.make_context(); held = card.Allocation(card.GiB); print(flush=True); input()"


def delay(read, threshold, rising):
    """Seconds until the start of the first reading that has crossed the threshold. None if none does."""
    began = asked = time.perf_counter()
    while asked - began < PATIENCE_SECONDS:
        if (read() > threshold) == rising:
            return asked - began
        asked = time.perf_counter()
    return None


def one_round(read):
    threshold = read() + GiB // 2
    held = card.Allocation(GiB)
    shows = delay(read, threshold, rising=True)
    if shows is None:
        return {"shows": None, "leaves_after_free": None, "leaves_after_kill": None}
    del held
    after_free = delay(read, threshold, rising=False)
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        holder.kill()
    return {"shows": shows, "leaves_after_free": after_free, "leaves_after_kill": delay(read, threshold, rising=False)}


card.make_context()
sources = {"card": readings.used, "list": readings.listed}
print(json.dumps({name: [one_round(read) for _ in range(3)] for name, read in sources.items()}))
