"""What must stay in view, on a phone and on a laptop."""

import json

import pytest
from charts import ticks
from playwright.sync_api import expect
from recordings import GiB, benchmark, page_of, phase, recording

WIDTHS = pytest.mark.parametrize("width", [390, 700, 1100])
MODEL = "models/sentence-transformers/all-MiniLM-L6-v2-exported-{}-with-optimum-opset17-dynamic-axes-2026/model.onnx"


def window(width):
    return {"viewport": {"width": width, "height": 700}}


def assert_all_in_view(page, width):
    rightmost = page.evaluate(
        "Math.max(...[...document.querySelectorAll('td')].map(td => td.getBoundingClientRect().right))"
    )
    assert rightmost <= width == page.evaluate("document.documentElement.scrollWidth")


def row(kind, milliseconds, **fields):
    fields |= {"device": "cuda:0", "load_ns": 800_000_000, "first_ns": 90_000_000}
    times = [milliseconds * (1_000_000 + 10_000 * call) for call in range(12)]
    header, records = recording([(1, GiB)], more=benchmark(times, **fields)).split("\n", 1)
    return json.dumps(json.loads(header) | {"name": MODEL.format(kind)}) + "\n" + records


@WIDTHS
def test_benchmarks_keep_their_figures_and_what_tells_them_apart(show, tmp_path, width):
    page = show(page_of(tmp_path, row("fp32", 9), row("int8", 3)), **window(width))
    assert_all_in_view(page, width)
    first, second = page.locator("tr td:first-child").all_inner_texts()
    assert "fp32" in first and "int8" in second and "…" in first and first.endswith("model.onnx")
    assert len({tuple(axis.all_inner_texts()) for axis in page.locator(".latency .axis").all()}) == 1


@WIDTHS
def test_the_chart_across_rows_is_to_scale_and_comes_first(show, tmp_path, width):
    page = show(page_of(tmp_path, row("fp32", 9), row("int8", 3)), **window(width))
    slow, fast = (each.locator("rect").first.bounding_box() for each in page.locator(".bars > div").all()[1:])
    assert fast["width"] == pytest.approx(3 * slow["width"], rel=0.02) and slow["width"] > 20
    assert fast["y"] < page.locator("table").first.bounding_box()["y"]
    expect(page.locator(".bars .good")).to_contain_text("int8")


def steps(last_size):
    """Three hundred phases, of which the last may have grown."""
    names = [
        f"encoder_block_with_a_very_long_name_{number}_of_many_that_are_alike_in_their_ends" for number in range(300)
    ]
    calls = [edge for at, name in enumerate(names) for edge in phase(at, name, 2 + at, 2.9 + at)]
    return recording([(0.5, 9 * GiB), (1, GiB), (301.2, last_size)], 303, more=calls)


@WIDTHS
def test_a_regression_stands_out_and_is_never_cut_from_its_table(show, tmp_path, width):
    page = page_of(tmp_path, steps(GiB), steps(3 * GiB), subcommand="compare", flags=["--max-growth=10%"])
    page = show(page, **window(width))
    assert_all_in_view(page, width)
    expect(page.locator("h1.bad")).to_contain_text("Regression")
    expect(page.locator("tr.bad")).to_contain_text(["299"])
    assert page.locator("tr.bad td").last.inner_text() == "REGRESSION"
    assert "more, in the JSON" in page.locator("caption").inner_text()


@WIDTHS
def test_the_zoom_controls_are_in_reach_from_the_last_chart(show, width):
    page = show(recording([(1, GiB)], gpus=8), **window(width))
    last = page.locator(".memory").last
    last.scroll_into_view_if_needed()
    expect(page.get_by_label("Zoom in")).to_be_in_viewport(ratio=1)
    whole = ticks(page)
    page.get_by_label("Zoom in").click()
    expect(last).to_be_in_viewport()
    assert ticks(page) != whole


def test_no_backtick_of_ours_and_no_escaped_line_break_shows(show):
    error = {"code": "crashed", "message": "It crashed:\nTraceback\nTry `vramark doctor`."}
    more = benchmark([], error=error)
    rows = recording([(1, GiB)], more=more, command=["python", "-c", "import a\nimport b"])
    text = show(rows).locator("main").inner_text()
    assert "`" not in text and "\\n" not in text and "import a ↵ import b" in text

    failed = recording([(1, 15 * GiB)], more=phase(1, "`mine`", 0.5, 10)).replace('"exit_code": 0', '"exit_code": 1')
    finding = show(failed).locator(".says.bad")
    assert finding.locator("code").all_inner_texts() == ["vramark fit --param"] and '"`mine`"' in finding.inner_text()
