"""Which picture --plot draws for each shape of data, and in what units."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import confusion_matrix, roc_auc_score


class Picture:
    """A figure, or one of its panels."""

    def __init__(self, root):
        self.elements = list(root.iter())
        self.texts = [element.text for element in self.named("text")]
        self.title = self.classed("title")[0].text

    @property
    def panels(self):
        return [Picture(element) for element in self.classed("panel")]

    def classed(self, name):
        return [element for element in self.elements if element.get("class") == name]

    def values(self, axis, places):
        """From places in the picture, by the ticks; a label of y sits a little below its tick."""
        at = [float(tick.get(axis)) - 43 * (axis == "y") for tick in self.classed(axis)]
        return np.polyval(np.polyfit(at, self.ticks(axis), 1), np.array(places, dtype=float))

    def points(self):
        circles = [dot for group in self.named("g")[1:] for dot in group]
        return [self.values(axis, [dot.get("c" + axis) for dot in circles]) for axis in "xy"]

    def line(self):
        paths = [path.get("d") for path in self.named("path") if path.get("fill") == "none"]
        places = np.array(re.findall(r"(\d+),(\d+)", max(paths, key=len)))
        return self.values("x", places[:, 0]), self.values("y", places[:, 1])

    def named(self, tag):
        return [element for element in self.elements if element.tag.endswith("}" + tag)]

    def ticks(self, axis):
        texts = [element.text for element in self.named("text") if element.get("class") == axis]
        return np.array([text.replace("\N{MINUS SIGN}", "-") for text in texts], dtype=float)


def draw(mercer, *arguments, ranks=1):
    mercer(*arguments, "--plot", "p.svg", ranks=ranks)
    return Picture(ElementTree.parse(mercer.path("p.svg")).getroot())


def write_rows(mercer, features, rows=60):
    x = np.random.default_rng(0).uniform(1000, 2000, (rows, features))
    names = ["a<b", "second", "third"][:features]
    mercer.write("d.csv", np.c_[x, (x[:, 0] - 1000) // 334], header=[*names, "y"])
    return x


@pytest.mark.parametrize(
    ("command", "features", "title", "raster"),
    [
        ("huber", 1, "the fitted function", False),
        ("huber", 2, "predicted against observed", False),
        ("logistic", 1, "regions", True),
        ("logistic", 2, "regions", True),
        ("fisher", 3, "the first two components", False),
        ("kde", 1, "the density", False),
        ("kde", 2, "the density", True),
        ("kde", 3, "the log density at each row", False),
    ],
)
def test_the_picture_suits_the_shape(mercer, command, features, title, raster):
    write_rows(mercer, features)
    # An exact fit would put many points on one spot, where they are drawn once.
    written = [] if command == "kde" else ["--kernel", "rbf(l=median)", "--lambda", 1]
    words = ("d.csv", "--target", "y", "--standardize", *written)
    picture = draw(mercer, command, *words, ranks=features)
    assert title in picture.title
    assert bool(picture.named("image")) == raster
    assert len(picture.named("circle")) >= 50
    if raster or features == 1:
        assert "a<b" in picture.texts
        assert 800 <= picture.ticks("x").min() <= 1200
        assert 1800 <= picture.ticks("x").max() <= 2200


def test_the_sample_is_bounded_and_the_same_on_any_ranks(mercer):
    mercer.write("d.npy", np.random.default_rng(0).random((4000, 2)))
    pictures = [draw(mercer, "huber", "d.npy", "--solver=cg", ranks=ranks) for ranks in (1, 3)]
    points = [[circle.attrib for circle in picture.named("circle")] for picture in pictures]
    assert points[0] == points[1]
    assert 2800 < len(points[0]) <= 3001


def test_falls_back_where_there_is_no_mesh(mercer):
    x = write_rows(mercer, 2) / 1000
    mercer.write("k.npy", x @ x.T)
    mercer.write("y.npy", np.arange(60.0)[:, None] % 2)
    mercer.write("d.svm", "".join(f"{i % 2} {i + 1}:1 9000:{i + 1}\n" for i in range(20)))
    for data in (("d.svm",), ("k.npy", "--kernel", "precomputed", "--target-file", "y.npy")):
        assert "training rows" in draw(mercer, "logistic", *data, ranks=2).title
        assert "component of each row" in draw(mercer, "fisher", *data).title


def test_a_maps_colours_span_the_data_and_not_its_extrapolation(mercer):
    a = np.linspace(0, 1, 30)
    gap = 0.001 * (-1) ** np.arange(30)
    mercer.write("d.csv", np.c_[a, a + gap, 1000 * gap], header="a,b,y")
    picture = draw(mercer, "gp", "d.csv", "--kernel", "linear", "--noise", 1e-8, ranks=2).panels[0]
    assert "y, clipped to the data's range" in picture.texts
    assert np.abs(picture.ticks("value")).max() == 1


def test_the_mesh_stays_in_the_kernels_domain(mercer):
    mercer.write("d.csv", "a,b,y\n0,0,0\n1,0,1\n0,2,1\n3,3,0\n")
    picture = draw(mercer, "logistic", "d.csv", "--kernel", "brownian", ranks=2)
    assert picture.named("image")


def test_held_out_rows_are_drawn_with_their_error_bars(mercer):
    rng = np.random.default_rng(0)
    x = rng.random((60, 3))
    mercer.write("d.csv", np.c_[x, x.sum(axis=1) + 0.2 * rng.standard_normal(60)])
    options = ("--holdout", 0.2, "--holdout-out", "h.npy", "--noise", 0.04)
    (panel,) = draw(mercer, "gp", "d.csv", *options, ranks=2).panels
    assert "12 held-out rows" in panel.title
    held = np.load(mercer.path("h.npy"))
    _, observed, mean, _, noisy = held[np.argsort(held[:, 1])].T
    at, predicted = panel.points()
    np.testing.assert_allclose(
        [np.sort(at), predicted[np.argsort(at)]], [observed, mean], atol=2e-3
    )
    bars = np.array(re.findall(r"M(\d+),(\d+)V(\d+)", panel.classed("bars")[0].get("d")), dtype=int)
    _, low, high = bars[np.argsort(bars[:, 0])].T
    np.testing.assert_allclose(panel.values("y", low), mean - 1.96 * noisy, atol=2e-3)
    np.testing.assert_allclose(panel.values("y", high), mean + 1.96 * noisy, atol=2e-3)


def test_cross_validated_rows_give_a_confusion_table_and_an_roc_curve(mercer):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((80, 3))
    y = x[:, 0] + rng.standard_normal(80) > 0.3
    mercer.write("d.csv", np.c_[x, y])
    table, roc = draw(
        mercer, "logistic", "d.csv", "--lambda", 0.01, "--cv-out", "cv.npy", ranks=3
    ).panels
    assert "80 cross-validated rows" in table.title
    predicted, _, probability = np.load(mercer.path("cv.npy")).T
    cells = sorted(
        table.classed("tally"), key=lambda cell: (int(cell.get("y")), int(cell.get("x")))
    )
    assert [int(cell.text) for cell in cells] == confusion_matrix(y, predicted).ravel().tolist()
    false, true = roc.line()
    area = np.diff(false) @ (true[1:] + true[:-1]) / 2
    assert area == pytest.approx(roc_auc_score(y, probability), abs=1e-3)


def test_maps_with_a_trend_have_equal_axes_a_deviation_and_a_variogram(mercer):
    rng = np.random.default_rng(2)
    x = rng.random((90, 3)) * [10, 4, 1]
    y = np.sin(x[:, 0]) + 30 * x[:, 2] + 0.3 * rng.standard_normal(90)
    mercer.write("d.csv", np.c_[x, y], header="east,north,height,y")
    options = ("--trend", "height", "--kernel", "2*exponential(l=9)", "--noise", 0.1)
    picture = draw(mercer, "gp", "d.csv", *options, "--report", "r.json", ranks=2)
    mean, deviation, variogram = picture.panels[:3]
    assert "std" in deviation.texts
    for panel in mean, deviation:
        assert len(panel.named("image")) == 1
        across, up = (np.diff(panel.values(axis, [0, 1000]))[0] for axis in "xy")
        assert across == pytest.approx(-up, rel=2e-3)
    assert np.ptp(mean.ticks("value")) < 4  # the height, which spans 30, is held still

    slope = json.loads(mercer.path("r.json").read_text())["fixed_effects"][-1]["estimate"]
    distances = pdist(x[:, :2])
    halves = pdist((y - slope * x[:, 2])[:, None], "sqeuclidean") / 2
    classes = (40 * distances / np.hypot(*np.ptp(x[:, :2], axis=0))).astype(int)

    def means(values):
        return (np.bincount(classes, values) / np.maximum(np.bincount(classes), 1))[:20]

    fitted = 0.1 + 2 * (1 - np.exp(-distances / 9))
    np.testing.assert_allclose(variogram.points(), [means(distances), means(halves)], atol=2e-3)
    np.testing.assert_allclose(variogram.line(), [means(distances), means(fitted)], atol=2e-3)


@pytest.mark.parametrize("command", ["gp", "svc", "kde --drop y"])
def test_a_fit_without_options_is_drawn_in_the_inputs_units(mercer, command):
    x = np.random.default_rng(0).uniform(1, 2, (80, 2))
    target = x[:, 1] > 1.5 if command == "svc" else np.sin(4 * x[:, 1]) + x[:, 0]
    mercer.write("d.csv", np.c_[x * [1000, 1], target], header="a,b,y")
    fitted = draw(mercer, *command.split(), "d.csv", "--model", "m.h5", ranks=3)
    saved = draw(mercer, "predict", "m.h5", "d.csv")
    for picture in fitted, saved:
        assert 800 <= picture.panels[0].ticks("x").min() <= 1200
        assert 1800 <= picture.panels[0].ticks("x").max() <= 2200
