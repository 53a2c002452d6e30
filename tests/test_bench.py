"""`vramark.bench` and `memory()`."""

from simdriver import GiB


def test_statistics_agree_with_numpy_and_the_recording_has_them(machine):
    here = machine()
    result = here.script("""
        import numpy as np
        calls = []
        r = vramark.bench(lambda: calls.append(sum(range(len(calls) % 7 * 999))), warmup=3, runs=41, batch=8)
        times, latency = np.array(r.times), r.latency_seconds
        assert (len(calls), r.runs, len(times)) == (45, 41, 41) and r.first_seconds > 0
        expected = [times.mean(), times.std(ddof=1), *np.percentile(times, [0, 50, 90, 99, 100])]
        assert list(latency.to_dict().values()) == pytest.approx(expected, rel=1e-9)
        assert (r.per_second, r.items_per_second) == pytest.approx((1 / times.mean(), 8 / times.mean()))
        assert r.to_dict().keys() == {*vramark.Summary.__annotations__, *vramark.Benchmark.__annotations__} - {"_parts"}
        assert "libcuda" not in open("/proc/self/maps").read() and "median" in str(r)
        r.save("bench.jsonl"); json.dump(r.to_dict(), open("result.json", "w"))
    """)
    assert here.vramark("report", "bench.jsonl", "--json", "result.json").summary == result.summary


def test_asynchronous_work_is_waited_for_on_every_gpu_without_a_new_context(machine):
    here = machine(gpus=3)
    here.script("""
        assert vramark.bench(lambda: (work(0.005, 2), context(0)), runs=5).latency_seconds.min >= 0.005
        r = vramark.bench(lambda: work(0.005), runs=5, clock="cuda")
        assert r.clock == "cuda" and r.latency_seconds.min >= 0.005
        with vramark.measure(sync=True) as m: work(0.2)
        assert m.seconds >= 0.2
        with vramark.measure() as m: work(1000)
    """)
    assert set(here.driver.peaks(1).values()) == {0}


def test_a_row_without_cuda_falls_back_to_the_wall_clock(machine):
    machine().script("""
        both = vramark.bench({"cpu": lambda: time.sleep(0.002), "gpu": lambda: work(0.005)}, runs=3, clock="cuda")
        assert [row.clock for row in both.results] == ["wall", "cuda"] and both["cpu"].latency_seconds.min >= 0.002
        assert "uses no CUDA" in both["cpu"].notes[0] and "uses no CUDA" in str(both) and not both["gpu"].notes
    """)


def test_first_and_steady_peaks_and_a_leak(machine):
    here = machine()
    here.driver.spawn().alloc(4 * GiB)
    here.script("""
        calls = []
        def call():
            if not calls:
                address = alloc(2 * GiB); wait_sampled(); free(address)
            calls.append(alloc(8 * MiB)); time.sleep(0.02)
        r = vramark.bench(call, warmup=2, runs=40)
        assert (r.first_peak_bytes, r.steady_peak_bytes) == (2 * GiB + CONTEXT, 43 * 8 * MiB + CONTEXT)
        assert r.growth_per_call_bytes == 8 * MiB and "leak" in [each.code for each in r.warnings]
        calls.clear()
        r = vramark.bench(lambda: calls.append(1) or len(calls) != 10 or alloc(GiB), warmup=0, runs=40)
        assert "leak" not in [each.code for each in r.warnings]
    """)


def test_no_list_is_taken_during_a_timed_call(machine):
    machine().script("""
        from simdriver.state import State
        state, during = State(os.environ["SIMDRIVER"]), []
        def call():
            before = state.calls().lists
            spike(GiB + len(during) * MiB, 0.02)
            wait_sampled(listed=False, calls=2)
            during.append(state.calls().lists - before)
        r = vramark.bench(call, warmup=0, runs=60)
        assert during[0] and not any(during[1:]) and r.steady_peak_bytes > GiB + 50 * MiB + CONTEXT
    """)


def test_throttling_and_a_busy_neighbour(machine):
    here = machine()
    here.driver.spawn().alloc(GiB)
    here.driver.set_values(reasons=0x21)
    here.script("""
        def codes():
            return {each.code for each in vramark.bench(wait_sampled, warmup=0, runs=3).warnings}
        assert not codes() & {"throttled", "busy_neighbour"}
        context()
        assert codes() >= {"throttled", "busy_neighbour"}
    """)


def test_a_comparison(machine):
    machine().script("""
        both = vramark.bench({"a": lambda: None, "b": lambda: sum(range(999))}, runs=10)
        a, b = (both[name].latency_seconds for name in both)
        assert both["a"].speedup == 1 and both["b"].speedup == pytest.approx(a.mean / b.mean)
        assert "speed-up" in str(both) and "share one process" in str(both) and len(both.to_dict()["results"]) == 2
    """)


def test_counts_interruptions_and_errors(machine):
    machine().script("""
        assert vramark.bench(lambda: None).runs > 1000
        calls = []
        def call():
            if calls.append(1) or len(calls) == 9: raise KeyboardInterrupt
        r = vramark.bench(call, warmup=2, runs=100)
        assert (r.runs, r.complete, r.warnings[-1].code) == (5, False, "interrupted")
        with pytest.raises(ZeroDivisionError): vramark.bench(lambda: 1 / 0)
        for wrong in [dict(runs=0), dict(warmup=-1), dict(runs=2.5), dict(clock="gpu")]:
            with pytest.raises(vramark.Error): vramark.bench(lambda: None, **wrong)
        for wrong in [None, {}, {"a": 3}]:
            with pytest.raises(vramark.Error, match="lambda"): vramark.bench(wrong)
    """)


def test_memory_shows_the_layers(machine):
    here = machine(gpus=2)
    here.driver.spawn().alloc(4 * GiB)
    result = here.script("""
        assert vramark.memory().gpus[0].process_bytes == 0
        alloc(3 * GiB)
        gpu = vramark.memory().gpus[0]
        assert (gpu.process_bytes, gpu.others_bytes) == (3 * GiB + CONTEXT, 4 * GiB + CONTEXT)
        assert gpu.device_used_bytes + gpu.device_reserved_bytes + gpu.device_free_bytes == gpu.total_bytes
        print(vramark.memory())
    """)
    assert "this process 3.29 GiB" in " ".join(result.out.split()) and "GPU 1" not in result.out
    here.driver.set(pids="host")
    here.script("context(); assert vramark.memory().gpus[0].process_bytes is None")


def test_a_context_that_first_comes_during_the_timed_calls_is_waited_for(machine):
    machine(gpus=2).script("""
        context(0)
        calls = []
        def call():
            calls.append(1)
            work(0.005, gpu=int(len(calls) > 8))
            context(0)
        r = vramark.bench(call, warmup=1, runs=20)
        assert len(calls) == 22 and r.latency_seconds.min >= 0.005
    """)


def test_work_that_would_be_missed_is_not_missed_silently(machine):
    machine(gpus=2).script("""
        import asyncio, copy, dataclasses
        class Lazy:
            def block_until_ready(self): time.sleep(0.002)
        Holder = dataclasses.make_dataclass("Holder", ["value"])
        r = vramark.bench(lambda: Holder(Lazy()), runs=3)
        assert copy.deepcopy(r).latency_seconds.min >= 0.002
        with pytest.raises(vramark.Error, match="coroutine"): vramark.bench(lambda: asyncio.sleep(0))
        assert "wall clock" in vramark.bench(lambda: (work(0.02, 1), context(0)), runs=3, clock="cuda").notes[0]
    """)


def test_memory_that_the_driver_does_not_attribute_is_never_a_silent_zero(machine):
    here = machine(pids="no_memory")
    here.script("""
        alloc(GiB)
        both = vramark.bench({"a": lambda: None}, runs=3)
        assert "device_delta" in [each.code for each in both["a"].warnings] and "+0 B" in str(both)
    """)
    here.driver.set(pids="local")
    here.driver.add_hidden(GiB)
    here.script("alloc(GiB); assert vramark.memory().gpus[0].others_bytes >= GiB")
