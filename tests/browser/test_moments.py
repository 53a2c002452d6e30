"""The page says when, in which phase and on which GPU, and draws nothing that was not measured."""

import datetime
import itertools

from charts import point, tip
from playwright.sync_api import expect
from recordings import GiB, on_gpus, page_of, phase, recording

REFUSAL = {"bytes": 9 * GiB, "held_bytes": 2 * GiB, "pid": 2, "by": "driver"}
PHASES = [("load", 0.5, 4), ("lesser", 4, 4.02), ("encode", 4.02, 6), ("spike", 6, 6.02), ("decode", 6.02, 11)]
# Two spikes of 20 ms, each in a phase of its own, and a refusal.
RUN = recording(
    [(1, 2 * GiB), (4.001, 5 * GiB), (4.019, 2 * GiB), (6.001, 7 * GiB), (6.019, 2 * GiB)],
    seconds=11,
    more=[
        *(edge for number, each in enumerate(PHASES) for edge in phase(number, *each)),
        {"type": "refused", "t": 9, "gpu": 0, "refusal": REFUSAL},
    ],
)


def moment(page):
    """The time, what is marked there, what the program held, and the phase."""
    when, _, mark = page.locator(".tip div").first.inner_text().partition("\n")
    return float(when.split()[0]), mark, tip(page)["this program"], tip(page).get("phase")


def top(page):
    """All that stands above the first chart or table."""
    return " ".join(page.locator("main > :is(h1, p)").all_inner_texts())


def test_the_top_says_when_the_peak_came_and_in_which_phase(show):
    assert '7.00 GiB on GPU 0, at 6.00 s in the phase "spike"' in top(show(RUN))


def test_value_time_and_phase_are_of_one_moment_wherever_the_pointer_is(show):
    page = show(RUN)
    truth = {"5.00 GiB": (4, 4.02, "lesser"), "7.00 GiB": (6, 6.02, "spike")}
    seen = set()
    for middle, pixels in itertools.product([4.01, 6.01], range(-9, 10)):
        x, y = point(page, middle / 11)
        page.mouse.move(x + pixels, y)
        when, _, held, named = moment(page)
        seen.add(held)
        if held in truth:
            assert truth[held][0] <= when <= truth[held][1] and named == truth[held][2]
        else:
            assert [name for name, start, end in PHASES if start <= when < end] == [named]
    assert seen == {"2.00 GiB", *truth}


def test_the_keyboard_goes_from_mark_to_mark_and_steps_over_no_spike(show):
    page = show(RUN)
    page.get_by_label("Zoom in").focus()
    page.keyboard.press("Tab")
    assert moment(page) == (6.001, "peak", "7.00 GiB", "spike")
    page.keyboard.press("ArrowDown")
    assert moment(page) == (9, "refused 9.00 GiB", "2.00 GiB", "decode")
    page.keyboard.press("+")
    expect(page.get_by_label("Show all")).to_be_enabled()
    page.keyboard.press("0")
    page.keyboard.press("Home")
    read = set()
    while moment(page)[0] < 5:
        page.keyboard.press("ArrowRight")
        read.add(moment(page)[2:])
    assert ("5.00 GiB", "lesser") in read


def night():
    """Ten hours from 20:00, without rows in the third and fourth, and without figures in the seventh."""
    rows = ["timestamp, memory.used [MiB]"]
    for minute in [*range(120), *range(240, 601)]:
        time = datetime.datetime(2026, 3, 4, 20) + datetime.timedelta(minutes=minute)
        used = "[N/A]" if 360 <= minute < 420 else 4096 if minute == 500 else 1024
        rows.append(f"{time:%Y/%m/%d %H:%M:%S}.000, {used}")
    return "\n".join(rows) + "\n"


def test_a_log_has_its_own_clock_and_its_holes_are_gaps_and_at_the_top(show, tmp_path):
    page = show(page_of(tmp_path, night(), flags=["--budget=8G"]))
    for words in ["(2026-03-05 04:20:00)", "could not be judged", "Nothing was logged for 2 h", "[N/A]"]:
        assert words in top(page)
    for hour, held in [(1, "1.00 GiB"), (3, "unknown"), (5, "1.00 GiB"), (6.5, "unknown")]:
        page.mouse.move(*point(page, hour / 10))
        assert tip(page) == {"whole card": held}
    assert "(02:" in page.locator(".tip div").first.inner_text()
    plot = page.locator(".plot").bounding_box()
    gaps = [gap.bounding_box() for gap in page.locator(".plot .gap").all()]
    hours = [[round(10 * x / plot["width"], 1) for x in (gap["x"] - plot["x"], gap["width"])] for gap in gaps]
    assert hours == [[2, 2], [6, 1]]


def test_the_fullest_gpu_comes_first_and_each_has_its_own_ranks_phases(show):
    more = [*phase(1, "evaluate", 0.5, 9, rank=0), *phase(2, "train", 0.5, 8, rank=1)]
    page = show(on_gpus(2 * GiB, 6 * GiB, more=more))
    assert [title.split("\n")[0][:5] for title in page.locator(".memory h3").all_inner_texts()] == ["GPU 1", "GPU 0"]
    for chart, phases in enumerate([{"phase of rank 1": "train"}, {"phase of rank 0": "evaluate"}]):
        page.mouse.move(*point(page, 0.5, chart))
        assert {name: words for name, words in tip(page).items() if "phase" in name} == phases


def test_the_names_of_calls_that_overlap_do_not_collide(show):
    calls = [edge for number in range(6) for edge in phase(number, f"thread {number}", 1 + number, 4 + number)]
    boxes = [call.bounding_box() for call in show(recording([(1, GiB)], more=calls)).locator(".lane b").all()]
    assert len(boxes) == 6
    for one, other in itertools.combinations(sorted(boxes, key=lambda box: box["x"]), 2):
        assert one["y"] != other["y"] or one["x"] + one["width"] <= other["x"] + 0.5


def rank(number, size, seconds=10):
    more = phase(1, "step", 0.5, 5)
    return recording([(1, size)], seconds, more=more, place={"rank": number, "world_size": 3})


def test_a_job_has_its_missing_rank_at_the_top_and_its_charts_share_their_scales(show, tmp_path):
    page = show(page_of(tmp_path, rank(0, GiB, seconds=6), rank(2, 9 * GiB)))
    assert "Nothing was seen of rank 1" in top(page) and 'at 1.00 s in the phase "step"' in top(page)
    assert page.locator(".live h2").all_inner_texts() == ["rank 2", "rank 0"]
    fuller, emptier = (chart.locator(".level, .axis").all_inner_texts() for chart in page.locator(".memory").all())
    assert fuller == emptier


def test_a_comparison_overlays_each_gpu_with_itself(show, tmp_path):
    page = show(page_of(tmp_path, on_gpus(0, 4 * GiB), on_gpus(GiB, 4 * GiB), subcommand="compare"))
    for chart, figures in enumerate([("4.00 GiB", "4.00 GiB"), ("0 B", "1.00 GiB")]):
        page.mouse.move(*point(page, 0.5, chart))
        assert (tip(page)["before"], tip(page)["after"]) == figures


def test_growth_that_no_list_saw_beside_a_neighbour_is_not_drawn_as_a_fall(show):
    unlisted = [{"type": "card", "t": 4, "gpu": 0, "used": 5 * GiB, "free": 11 * GiB}]
    page = show(recording([(1, 3 * GiB), (6, 2 * GiB), (8, 7 * GiB)], more=unlisted))
    page.mouse.move(*point(page, 0.5))
    assert list(tip(page).items())[:2] == [("this program", "2.00 GiB"), ("at most", "4.00 GiB")]
    expect(page.locator(".memory .keys")).to_contain_text("at most")
    for share in [0.2, 0.7, 0.8]:
        page.mouse.move(*point(page, share))
        assert "at most" not in tip(page)
    expect(show(RUN).locator(".memory .keys")).not_to_contain_text("at most")
