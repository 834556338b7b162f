"""Reading a report's page, and checking its figures."""

import base64
import itertools
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import harness
from harness.report.drawing import composed
from support import write


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.links = [], [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.pieces)
        self.sections = re.findall(r"<h2>(.*)</h2>", path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)

    def figure_texts(self):
        images = (base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:"))
        return {text.strip() for image in images for text in ElementTree.fromstring(image).itertext()}


def run(folder, study, model="", **options):
    harness.run(write(folder, study=study, model=model), out=folder / "out", **options)
    return folder / "out"


def assert_tidy(chart):
    with composed(chart) as figure:
        boxes = [legend.get_window_extent() for legend in figure.legends]
        for ax in figure.axes:
            named_at_the_left = chart.share_y and ax.yaxis_inverted() and ax.get_subplotspec().colspan.start
            assert ax.has_data() and ax.get_xlabel() and (ax.get_ylabel() or named_at_the_left), chart.name
            boxes.append(ax.get_tightbbox())
            for axis in (ax.xaxis, ax.yaxis):
                low, high = sorted(axis.get_view_interval())
                ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
                labels = [label.get_window_extent() for at, label in ticks if low <= at <= high]
                assert len(labels) > 1, chart.name
                assert named_at_the_left or not any(a.overlaps(b) for a, b in itertools.pairwise(labels))
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2)), chart.name
        assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes), chart.name
