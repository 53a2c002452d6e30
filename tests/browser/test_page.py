"""Pointing, zooming and flame graphs, in Chromium."""

import pytest
from charts import point, ticks, tip
from playwright.sync_api import expect
from recordings import HOSTILE, GiB, hostile, phase, recording, with_lines

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
# A spike of a millisecond at 6 s.
RUN = recording([(2, 2 * GiB), (6, 7 * GiB), (6.001, 3 * GiB)], gpus=2, more=phase(1, "load", 1, 5))


def test_hover_reads_the_figures_and_the_phase(show):
    page = show(RUN)
    page.mouse.move(*point(page, 0.3))
    figures = {"this program": "2.00 GiB", "whole card": "3.00 GiB", "other processes": "1.00 GiB"}
    assert tip(page) == figures | {"phase": "load"}
    page.mouse.move(*point(page, 0.601))
    assert tip(page)["this program"] == "7.00 GiB"
    page.mouse.move(0, 0)
    expect(page.locator(".tip")).to_have_count(0)


def test_hover_says_what_is_unknown(show):
    lost = {"type": "fault", "t": 5, "gpu": 0, "source": "card", "cause": "lost", "detail": "gone"}
    page = show(recording([(1, GiB)], more=[lost]))
    page.mouse.move(*point(page, 0.8))
    assert set(tip(page).values()) == {"unknown"}


def test_a_drag_zooms_every_chart_and_a_double_click_undoes_it(show):
    page = show(RUN)
    whole = ticks(page)
    page.mouse.move(*point(page, 0.545))
    page.mouse.down()
    page.mouse.move(*point(page, 0.655), steps=3)
    page.mouse.up()
    assert ticks(page) == [["5.6 s", "5.8 s", "6 s", "6.2 s", "6.4 s"]] * 2
    expect(page.locator(".lane b").first).to_be_hidden()
    for share, held in [(0.48, "2.00 GiB"), (0.5, "7.00 GiB"), (0.52, "3.00 GiB")]:
        page.mouse.move(*point(page, share))
        assert tip(page)["this program"] == held
    page.mouse.dblclick(*point(page, 0.5))
    assert ticks(page) == whole


def test_buttons_zoom_and_pan(show):
    page = show(RUN)
    page.get_by_label("Zoom in").press("Enter")
    page.get_by_label("Later").click()
    assert ticks(page)[0] == ["5 s", "6 s", "7 s", "8 s", "9 s", "10 s"]


def test_a_finger_reads_and_zooms(show):
    page = show(RUN, **PHONE)
    page.touchscreen.tap(*point(page, 0.8))
    assert tip(page)["this program"] == "3.00 GiB"
    touch = page.context.new_cdp_session(page)
    for kind, shares in [("touchStart", [0.35]), ("touchMove", [0.5]), ("touchMove", [0.75]), ("touchEnd", [])]:
        fingers = [dict(zip("xy", point(page, share), strict=True)) for share in shares]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator(".axis").first.locator("span")).to_have_text(["4 s", "5 s", "6 s", "7 s"])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_hostile_names_stay_text_and_fit_a_phone(show, scheme):
    page = show(hostile(), color_scheme=scheme, **PHONE)
    page.touchscreen.tap(*point(page, 0.5))
    assert tip(page)["phase"].startswith(HOSTILE[:25])
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_charts_are_the_same_without_the_script(show):
    with_script, without = show(RUN), show(RUN, java_script_enabled=False)
    assert ticks(without) == ticks(with_script) == [["0 s", "2 s", "4 s", "6 s", "8 s", "10 s"]] * 2
    expect(without.locator(".solid .line").first).to_be_visible()
    expect(without.locator("button")).to_have_count(0)


def bars(page):
    """The names of those that are shown, with their shares of the graph's width."""
    whole = page.locator(".bars").bounding_box()["width"]
    shown = page.locator(".bars b:visible").all()
    return {bar.text_content().split()[0]: round(bar.bounding_box()["width"] / whole, 1) for bar in shown}


ALL_BARS = {"all": 1, "main": 1, "train": 0.8, "forward": 0.6, "backward": 0.2, "load": 0.2}


@pytest.mark.parametrize("options", [{}, PHONE])
def test_a_flame_graph_zooms_at_a_click_and_adds_up_what_is_searched_for(show, options):
    page = show(with_lines(), **options)
    assert bars(page) == ALL_BARS and page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name="backward").click()
    assert bars(page) == {"all": 1, "main": 1, "train": 1, "backward": 1}
    page.locator(".flame").get_by_role("button", name="All", exact=True).click()
    assert bars(page) == ALL_BARS
    for text, answer in ("WARD", "Matches hold 4.00 GiB, 80.0%"), ("train", "Matches hold 5.00 GiB"), ("(", "No match"):
        page.get_by_role("searchbox").fill(text)
        expect(page.get_by_role("status")).to_contain_text(answer)


def test_a_flame_graph_works_with_the_keyboard_alone(show):
    page = show(with_lines())
    page.get_by_role("searchbox").focus()
    for key, reading in [
        ("Tab", "all: 5.00 GiB"),
        ("ArrowDown", "main"),
        ("ArrowDown", "train train.py:20: 4.00 GiB, 80.0%"),
        ("ArrowRight", "load"),
        ("ArrowRight", "load"),
        ("ArrowLeft", "train"),
        ("ArrowDown", "forward torch/nn/linear.py:125"),
        ("Enter", "forward"),
    ]:
        page.keyboard.press(key)
        expect(page.locator(".reading")).to_contain_text(reading)
    assert "load" not in bars(page)
    page.keyboard.press("Escape")
    assert bars(page) == ALL_BARS
    page.keyboard.type("/load\n")
    assert bars(page) == {"all": 1, "main": 1, "load": 1}


def test_a_frames_name_stays_text(show):
    page = show(with_lines(HOSTILE))
    page.get_by_role("searchbox").fill("<img")
    page.keyboard.press("Enter")
    expect(page.locator(".reading")).to_contain_text(HOSTILE)
