"""Runs the benchmarks named as arguments, or all, and exits 1 if a target is missed."""

import importlib
import sys

import simdriver

SUITES = [
    "peaks",
    "worlds",
    "overhead",
    "processor",
    "ranks",
    "launches",
    "channel",
    "week",
    "queries",
    "latency",
    "commands",
    "inputs",
    "tracing",
    "lines",
    "leaks",
    "logs",
    "jobs",
    "estimates",
]

simdriver.build()
missed = False
print("Simulated driver: no figure here is a hardware figure.")
for name in sys.argv[1:] or SUITES:
    print(f"\n{name}", flush=True)
    for line in importlib.import_module(f"bench.{name}").run():
        verdict = {None: "", True: "met", False: "MISSED"}[line.met]
        print(f"  {verdict:7}{line.what}: {line.figure}", flush=True)
        missed |= line.met is False
sys.exit(missed)
