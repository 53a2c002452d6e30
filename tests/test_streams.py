"""Calls that stream, and pauses, on a made-up clock and then on the simulated driver."""

import asyncio
import itertools

import pytest

from vramark._harness import streams, timing
from vramark._harness.problem import Problem


class Clock:
    def __init__(self):
        self.ns = 0

    def spend(self, ns):
        self.ns += ns


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    for module in streams, timing:
        monkeypatch.setattr(module, "perf_counter_ns", lambda: made.ns)
    monkeypatch.setattr(timing, "sleep", lambda seconds: made.spend(round(seconds * 1e9)))
    return made


def records(call, runs=2, **facts):
    marks = []
    harness = timing.Harness(lambda kind, value: marks.append(value), 1, runs, "wall", facts)
    harness.first(call)
    harness.rest(call)
    harness.report()
    return marks[-2:]


@pytest.mark.parametrize("kind", ["plain", "async", "async in a notebook"])
def test_the_time_to_the_first_item_and_between_the_others(clock, kind):
    def generate():
        for cost in 100, 10, 20:
            clock.spend(cost)
            yield
        clock.spend(5)

    async def generate_async():
        for item in generate():
            await asyncio.sleep(0)
            yield item

    def call():
        clock.spend(7)
        return generate() if kind == "plain" else generate_async()

    async def in_a_notebook():
        return records(call)

    times, bench = asyncio.run(in_a_notebook()) if "notebook" in kind else records(call)
    assert (times["ns"], times["first_item_ns"], times["next_item_ns"]) == ([142] * 2, [107] * 2, [10, 20] * 2)
    assert (bench["streamed_items"], bench["first_ns"]) == (6, 142)


def test_a_pause_shows_what_idling_costs_and_is_not_timed(clock):
    last_ended = [0]

    def cools_down():
        clock.spend(50 if clock.ns - last_ended[0] >= 1000 else 10)
        last_ended[0] = clock.ns

    assert records(cools_down, runs=9)[0]["ns"] == [10] * 9
    assert records(cools_down, runs=9, pause_ns=1000)[0]["ns"] == [50] * 9


def test_streams_that_would_give_a_wrong_rate_are_refused(monkeypatch):
    monkeypatch.setattr(streams, "MAX_KEPT", 5)
    monkeypatch.setattr(streams, "MAX_ITEMS", 50)
    used_up = (letter for letter in "abc")
    with pytest.raises(Problem, match="make a new one"):
        records(lambda: used_up)
    with pytest.raises(Problem, match="more than 50 items"):
        records(lambda: (item for item in iter(int, 1)))
    times, bench = records(lambda: (item for item in range(20)), runs=9)
    assert (bench["streamed_items"], len(times["next_item_ns"])) == (180, 8)
    runs_dry = iter("abcdefg")
    with pytest.raises(Problem, match="no items in 3 of 5 calls"):
        records(lambda: (letter for letter in itertools.islice(runs_dry, 2)), runs=5)


@pytest.mark.parametrize("call", ['map(str, "abc")', '(1, (letter for letter in "abc"))'])
def test_an_iterator_that_was_not_read_is_a_warning_and_never_the_fastest(machine, call):
    machine().script(f"""
        both = vramark.bench({{"lazy": lambda: {call}, "real": lambda: sum(range(9999))}}, runs=5)
        assert "unread_iterator" in [each.code for each in both["lazy"].warnings] and both.to_dict()["fastest"] == 1
    """)


def test_each_item_is_waited_for_on_the_gpu(machine):
    here = machine()
    result = here.script("""
        def generate():
            for seconds in 0.02, 0.005, 0.005:
                yield work(seconds)
        r = vramark.bench(generate, runs=3, warmup=0, batch=2, unit="tokens", pause="1ms", clock="cuda")
        assert r.first_item_seconds.min >= 0.02 and r.next_item_seconds.min >= 0.005 and r.pause_seconds == 0.001
        assert r.items_per_second == pytest.approx(6 / r.latency_seconds.mean) and r.clock == "wall"
        assert "tokens/s" in str(r) and r.metrics()["next_item_seconds/min"] == r.next_item_seconds.min
        for wrong in [dict(pause=-1), dict(pause="soon"), dict(pause=float("nan")), dict(unit=""), dict(unit=3)]:
            with pytest.raises(vramark.Error): vramark.bench(generate, **wrong)
        r.save("bench.jsonl"); json.dump(r.to_dict(), open("result.json", "w"))
    """)
    assert here.vramark("report", "bench.jsonl", "--json", "result.json").summary == result.summary
