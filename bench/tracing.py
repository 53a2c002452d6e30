"""What tracing costs, and whether it is exact."""

import statistics
import subprocess
from collections.abc import Iterator

from simdriver import GiB

from .tools import FREE, VRAMARK, Line, machine, median_seconds, output, python, summary

LOOP = r"""
#include <stdio.h>
#include <time.h>
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuMemAlloc_v2(unsigned long *, unsigned long), cuMemFree_v2(unsigned long);
int main(void) {
    void *context;
    unsigned long address;
    struct timespec start, end;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int turn = 0; turn < 500000; turn++)
        if (cuMemAlloc_v2(&address, 1 << 20) || cuMemFree_v2(address)) return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / 500000);
}
"""


def run() -> Iterator[Line]:
    with machine(**FREE) as driver:
        peak = summary(driver, python("free(alloc(GiB + 1))"), "--trace")["gpus"][0]["traced_peak_bytes"]
        yield Line("an allocation of 1 GiB and a byte, freed at once", f"traced as {peak} bytes", peak == GiB + 1)

        loop, folder = str(driver.directory / "loop"), driver.env["LD_LIBRARY_PATH"].split(":")[1]
        subprocess.run(
            ["cc", "-O2", "-xc", "-", "-o", loop, f"-L{folder}", "-l:libcuda.so.1"], input=LOOP, text=True, check=True
        )
        commands = [[VRAMARK, "run", *flags, "--", loop] for flags in ([], ["--trace"])]
        turns = [[float(output(driver, command)) for command in commands] for _ in range(9)]
        plain, traced = map(statistics.median, zip(*turns, strict=True))
        yield Line("an allocate-and-free", f"{traced:.0f} ns traced, {plain:.0f} ns not")

        library = output(driver, [VRAMARK, "run", "--trace", "--", "printenv", "LD_PRELOAD"]).strip()
        plain, traced = median_seconds(driver, ["env", "true"], ["env", f"LD_PRELOAD={library}", "true"])
        yield Line("a process's start", f"{(traced - plain) * 1e3:.2f} ms longer", traced - plain <= 2e-3)
