"""What the page holds, without a browser. tests/browser has how it behaves."""

import random
import re
import subprocess
from html.parser import HTMLParser

from recordings import HOSTILE, GiB, benchmark, hostile, page_of, phase, recording

from support import VRAMARK


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words.append(data.strip())

    def lines(self, name):
        """For each line of that name, its path and its heights."""
        for at, (tag, svg) in enumerate(self.tags):
            if tag == "svg" and svg.get("data-name") == name:
                path = self.tags[at + 2][1]["d"]
                yield path, [int(y) * int(svg["data-scale"]) for y in re.findall(r"[V ](\d+)", path)]


def test_a_run_writes_a_page_that_refers_to_nothing(machine, tmp_path):
    result = machine().run("alloc(GiB); wait_sampled()", "--html", "page.html", "--budget", "2G")
    page = Parsed(tmp_path / "page.html")
    assert max(next(page.lines("this program"))[1]) == result.summary["peak_bytes"]
    assert {"Utilisation of GPU 0", "Host memory", "budget", "capacity", "process"} <= set(page.words)
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & set(attributes)]
    assert not re.search(r"url\(|@import|https?:", (tmp_path / "page.html").read_text())
    assert any(each.get("content", "").startswith("default-src 'none'") for _, each in page.tags)


def test_names_stay_text(tmp_path):
    page = Parsed(page_of(tmp_path, hostile()))
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("script"), tags.count("img"), tags.count("style")) == (1, 0, 1)
    assert [words for words in page.words if HOSTILE in words]


def test_a_crowded_day_fits_and_keeps_its_shortest_peak(tmp_path):
    chance = random.Random(1)
    levels = [(at * 14.0, chance.randrange(1, 8000) << 20) for at in range(6000)]
    levels += [(50_001, 15 * GiB), (50_001.001, GiB)]
    phases = [edge for at in range(9000) for edge in phase(at, f"{at}" + "'" * 200, at * 9, at * 9 + 8)]
    path = page_of(tmp_path, recording(sorted(levels), seconds=86_400, gpus=17, more=phases))
    assert path.stat().st_size < 2 << 20
    page = Parsed(path)
    assert [max(heights) for _, heights in page.lines("this program")] == [15 * GiB] * 16
    assert "Not drawn: 1 GPU that held no more than these." in page.words


def test_a_lost_gpu_is_not_drawn_past_its_loss(tmp_path):
    lost = {"type": "fault", "t": 5, "gpu": 0, "source": "card", "cause": "lost", "detail": "gone"}
    [(path, _)] = Parsed(page_of(tmp_path, recording([(1, GiB)], more=[lost]))).lines("this program")
    assert path.endswith("H4001")


def test_a_gpu_without_a_figure_gets_no_chart(tmp_path):
    page = Parsed(page_of(tmp_path, recording([], gpus=0, more=[{"type": "gpu", "gpu": 0, "index": 0}])))
    assert "The memory of GPU 0 is unknown." in page.words
    assert "svg" not in [tag for tag, _ in page.tags]


def test_a_histogram_counts_every_call_in_little_room(tmp_path):
    times = [1_000_000 + at for at in range(300_000)] + [900_000_000]
    path = page_of(tmp_path, recording([(1, GiB)], more=benchmark(times)))
    counts = [int(count) for count in re.findall(r"<title>(\d+) calls?:", path.read_text())]
    assert (sum(counts), counts[-1]) == (len(times), 1)
    assert path.stat().st_size < 64 << 10


def test_a_comparison_overlays_its_runs(tmp_path):
    for name, size in [("old", GiB), ("new", 2 * GiB)]:
        (tmp_path / name).write_text(recording([(1, size)]))
    subprocess.run([VRAMARK, "compare", "old", "new", "--html", "page.html"], cwd=tmp_path, check=True)
    page = Parsed(tmp_path / "page.html")
    assert [max(next(page.lines(side))[1]) for side in ["before", "after"]] == [GiB, 2 * GiB]
