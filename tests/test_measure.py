"""`vramark.measure`. Each script runs in a process of its own, which finds the simulated driver."""

import pytest

from simdriver import GiB, Gpu
from support import python


def test_importing_touches_no_driver_and_measuring_starts_no_cuda(machine):
    machine().script("""
        maps = lambda: open("/proc/self/maps").read()
        assert "libnvidia-ml" not in maps() and len(os.listdir("/proc/self/task")) == 1
        with vramark.measure(): pass
        assert "libnvidia-ml" in maps() and "libcuda" not in maps()
        while len(os.listdir("/proc/self/task")) > 1: time.sleep(0.01)
    """)


def test_garbage_may_be_collected_while_the_import_wraps_a_method(machine):
    machine().script("""
        import gc
        edges, kept = vramark._edges.Edges("native"), []
        for threshold in list(range(1, 10)) * 10:
            gc.set_threshold(threshold)
            # Python reuses spare dictionaries, and only a new one can start a collection.
            kept += [{} for _ in range(100)]
            assert edges.start(len).__name__ == "len"
    """)


def test_a_block_includes_what_was_held_and_is_silent(machine):
    here = machine()
    here.driver.spawn().alloc(4 * GiB)
    result = here.script("""
        alloc(GiB)
        with vramark.measure("infer") as m:
            address = alloc(2 * GiB); wait_sampled(); free(address)
        assert (m.name, m.peak_bytes, m.growth_bytes) == ("infer", 3 * GiB + CONTEXT, 2 * GiB)
        gpu = m.gpus[0]
        assert (gpu.method, gpu.start_bytes, gpu.end_bytes) == ("process", GiB + CONTEXT, GiB + CONTEXT)
        assert m.exit_code is None and m.complete and m.seconds > 0 and m.host_peak_bytes > MiB
        assert m.metrics()["gpu0/peak_bytes"] == m.peak_bytes and None not in m.metrics().values()
        assert m.to_dict().keys() == vramark.Summary.__annotations__.keys() - {"_parts"}
        assert gpu.to_dict().keys() == vramark.GpuSummary.__annotations__.keys() - {"_parts"}
        m.save("block.jsonl")
        print(json.dumps(m.to_dict()), file=open("result.json", "w"))
    """)
    assert result.err == ""
    assert here.vramark("report", "block.jsonl", "--json", "result.json").summary == result.summary


def test_the_decorator_keeps_results_and_exceptions_and_prints_once(machine):
    result = machine().script("""
        @vramark.measure
        def inner(): spike(GiB, 0); alloc(GiB)
        @vramark.measure("outer")
        def main(fail):
            "doc"
            inner()
            return 1 / (not fail)
        assert main.last is None and (main.__name__, main.__doc__) == ("main", "doc")
        assert main(False) == 1 and main.last.phases[0].name == "inner"
        with pytest.raises(ZeroDivisionError): main(True)
        assert (main.last.peak_bytes, main.last.exception) == (2 * GiB + CONTEXT, "ZeroDivisionError")
        class Model:
            @vramark.measure(quiet=True)
            def method(self, x): return x
            @vramark.measure(quiet=True)
            @classmethod
            def make(cls): return cls
        assert Model().method(3) == 3 and Model.method.last.complete and Model.make() is Model
    """)
    assert result.err.count("vramark  ") == 2 and "2.29 GiB" in result.err and "Simulated GPU" in result.err


def test_quick_blocks_are_exact_when_alone_and_never_start_from_a_stale_list(machine):
    machine().script("""
        context()
        for size in [3, 1, 4, 1, 5, 2, 6, 1] * 25:
            address = alloc(size * GiB)
            with vramark.measure() as m: pass
            free(address)
            assert m.peak_bytes == m.peak_at_most_bytes == size * GiB + CONTEXT, m.to_dict()
    """)


def test_quick_blocks_beside_a_neighbour_keep_the_truth_between_the_bounds(machine):
    here = machine()
    here.driver.spawn().alloc(4 * GiB)
    here.script("""
        context()
        for size in [3, 1, 4, 1, 5, 2, 6, 1] * 25:
            address = alloc(size * GiB)
            with vramark.measure() as m: pass
            free(address)
            assert m.peak_bytes <= size * GiB + CONTEXT <= m.peak_at_most_bytes, m.to_dict()
    """)


def test_phases_nest_and_add_up(machine):
    machine().script("""
        m = vramark.measure().start()
        with vramark.measure("load"):
            address = alloc(4 * GiB); wait_sampled(); free(address)
        for _ in range(3):
            with vramark.measure("infer"), vramark.measure("step"):
                address = alloc(GiB); wait_sampled(False); free(address)
        assert not m.complete and m.peak_bytes == 4 * GiB + CONTEXT
        load, infer = m.stop().stop().phases
        assert (load.name, load.calls, load.peak_bytes) == ("load", 1, 4 * GiB + CONTEXT)
        assert (infer.calls, infer.peak_bytes, infer.phases[0].name) == (3, GiB + CONTEXT, "step")
        assert load.seconds + infer.seconds < m.seconds and m.metrics()["phase/infer/step/calls"] == 3
    """)


def test_generators_are_measured_to_their_end_and_adopt_nothing_while_suspended(machine):
    machine().script("""
        import contextlib
        @vramark.measure(quiet=True)
        def decorated():
            try:
                yield (yield 1)
            except KeyError:
                with vramark.measure("own"): alloc(GiB)
            return "end"
        each = decorated()
        assert (next(each), each.send(2)) == (1, 2)
        with vramark.measure("callers"): pass
        with pytest.raises(StopIteration, match="end"): each.throw(KeyError())
        assert [phase.name for phase in decorated.last.phases] == ["own"]
        assert decorated.last.peak_bytes == GiB + CONTEXT
        each = decorated(); next(each); each.close()
        assert decorated.last.complete and decorated.last.exception is None

        def plain():
            with vramark.measure() as m: yield m
        for m in plain():
            with vramark.measure("callers"): pass
        assert m.phases == []
        with contextlib.contextmanager(plain)() as m, vramark.measure("inside"): pass
        assert m.phases[0].name == "inside"
    """)


def test_coroutines_keep_their_own_phases(machine):
    machine().script("""
        import asyncio, inspect
        @vramark.measure(quiet=True)
        async def stream(name):
            with vramark.measure(name):
                await asyncio.sleep(0.01)
                yield name
        @vramark.measure(quiet=True)
        async def job(name):
            async for item in stream(name):
                with vramark.measure("use"): await asyncio.sleep(0.01)
            return item
        async def main():
            with vramark.measure() as m:
                assert await asyncio.gather(job("a"), job("b")) == ["a", "b"]
            return m
        [jobs] = asyncio.run(main()).phases
        assert inspect.iscoroutinefunction(job) and jobs.calls == 2
        assert [(p.name, [q.name for q in p.phases]) for p in jobs.phases] == [("stream", ["a", "b"]), ("use", [])]
    """)


def test_concurrent_blocks_see_each_others_memory(machine):
    machine().script("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        together = threading.Barrier(4)
        def job(_):
            with vramark.measure() as m:
                together.wait(); alloc(GiB); together.wait()
            return m.peak_bytes, m.phases
        context()
        assert list(ThreadPoolExecutor(4).map(job, range(4))) == [(4 * GiB + CONTEXT, [])] * 4
    """)


def test_forked_children_measure_for_themselves_and_count_for_the_parent(machine):
    result = machine().script("""
        import multiprocessing
        def job():
            with vramark.measure() as m: alloc(GiB); wait_sampled(calls=200)
            return m
        with vramark.measure(quiet=False) as outer:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                assert pool.apply(job).peak_bytes == GiB + CONTEXT
            for _ in range(30):
                if (pid := os.fork()) == 0:
                    outer.stop()
                    with vramark.measure() as m: pass
                    os._exit(bool(m.warnings))
                assert os.waitpid(pid, 0)[1] == 0
        assert outer.peak_bytes == GiB + CONTEXT and outer.phases == []
    """)
    assert result.err.count("vramark  ") == 1


def test_budgets_raise_warn_or_give_way(machine):
    machine().script("""
        with pytest.warns(vramark.BudgetWarning, match="not seen on a GPU"), vramark.measure(budget="2GiB"): pass
        with vramark.measure(budget="2GiB") as m: alloc(GiB)
        assert m.budget.verdict == "pass"
        with pytest.raises(vramark.BudgetExceeded, match="300 MiB over") as caught, vramark.measure(budget=GiB): pass
        assert isinstance(caught.value, vramark.Error) and caught.value.measurement.budget.verdict == "fail"
        with pytest.raises(KeyError), vramark.measure(budget=1): raise KeyError
    """)


def test_a_running_block_says_so_and_has_its_time_until_now(machine):
    machine().script("""
        context()
        with vramark.measure() as m:
            start = time.perf_counter()
            wait_sampled(False)
            elapsed = time.perf_counter() - start
            assert m.seconds >= elapsed - 0.001 and not m.complete
            assert "still running after" in str(m) and "cut short" not in str(m)
        assert m.complete and "still running" not in str(m)
    """)


def test_memory_is_read_before_the_wait_for_the_gpu_gives_it_back(machine):
    machine().script("""
        from cuda.bindings import driver
        context()
        with vramark.measure(sync=True, interval="1h") as m:
            _, address = driver.cuMemAllocAsync(GiB, 0)
            driver.cuMemFreeAsync(address, 0)
        assert (m.peak_bytes, m.gpus[0].end_bytes) == (GiB + CONTEXT, CONTEXT)
    """)


def test_misuse_gets_a_clear_error(machine):
    machine().script("""
        for wrong in [dict(budget="8"), dict(budget=-1), dict(budget=True), dict(interval=0), dict(name=3),
                      dict(interval="soon"), dict(interval=float("nan")), dict(budget=float("inf"))]:
            with pytest.raises(vramark.Error): vramark.measure(**wrong)
        m = vramark.measure()
        with pytest.raises(vramark.Error, match="not started"): m.peak_bytes
        with m, pytest.raises(vramark.Error, match="already running"): m.start()
        with pytest.raises(vramark.Error, match="cannot write"): m.save("missing/file")
    """)


def test_blocks_work_on_unified_memory(machine):
    machine(gpus=[Gpu(unified=True)], list_cost=1e-4).script("""
        with vramark.measure() as m: alloc(GiB)
        assert m.peak_bytes == GiB + CONTEXT
    """)


def test_without_a_card_a_block_never_goes_by_a_stale_list(machine):
    machine(gpus=[Gpu(unified=True)]).script("""
        context()
        for size in [4, 1] * 20:
            address = alloc(size * GiB)
            with vramark.measure() as m: pass
            free(address)
            assert m.peak_bytes in (None, size * GiB + CONTEXT)
    """)


def test_a_suspended_async_generator_is_closed_once(machine):
    result = machine().script("""
        import asyncio
        @vramark.measure(quiet=True)
        async def stream():
            try: yield 1
            finally: await asyncio.sleep(0.01)
        async def main(): return await anext(kept)
        kept = stream()
        assert asyncio.run(main()) == 1 and stream.last.complete
    """)
    assert result.err == ""


@pytest.mark.parametrize("hang", ["init", "call"])
def test_a_hang_is_waited_for_once(machine, hang):
    here = machine(hang_init=hang == "init")
    program = here.start(*python("""
        import vramark
        with vramark.measure(): print(flush=True); input()
        for _ in range(200):
            with vramark.measure() as m: pass
        print(m.peak_bytes, m.warnings[0].code)
    """))  # fmt: skip
    program.stdout.readline()
    here.driver.fault("hang")
    assert here.finish(program, "\n").out == "None driver_hung\n"


def test_a_reader_in_another_thread_does_not_freeze_a_block_before_its_end(machine):
    machine().script("""
        import threading
        context()
        for _ in range(30):
            m, done = vramark.measure(budget="1GiB").start(), threading.Event()
            def read():
                while not done.is_set(): m.peak_bytes
            reader = threading.Thread(target=read, daemon=True); reader.start()
            held = alloc(2 * GiB)
            with pytest.raises(vramark.BudgetExceeded): m.stop()
            done.set(); reader.join(); free(held)
            assert m.complete
    """)
