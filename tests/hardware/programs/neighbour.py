"""For each number that it reads, it takes memory until the card has only that many bytes free."""

import json
import sys

import card
from card import GiB, MiB

PAGE = 2 * MiB
card.make_context()
held, left = [], None
for line in sys.stdin:
    wanted = int(line)
    # Only the first reading counts: later, a program that has just ended may still hold memory.
    if left is None:
        while (spare := card.free_and_total()[0] - wanted) >= PAGE:
            held.append(card.Allocation(min(spare // PAGE * PAGE, GiB)))
    else:
        held.append(card.Allocation(left - wanted))
    left = wanted
    free, total = card.free_and_total()
    print(json.dumps({"free": free, "total": total}), flush=True)
