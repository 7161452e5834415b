"""Which picture --plot draws for each shape of data, and in what units."""

from xml.etree import ElementTree

import numpy as np
import pytest


class Picture:
    def __init__(self, path):
        self.elements = list(ElementTree.parse(path).iter())
        self.texts = [element.text for element in self.named("text")]
        self.title = self.named("title")[0].text

    def named(self, tag):
        return [element for element in self.elements if element.tag.endswith("}" + tag)]

    def ticks(self, axis):
        texts = [element.text for element in self.named("text") if element.get("class") == axis]
        return np.array([text.replace("\N{MINUS SIGN}", "-") for text in texts], dtype=float)


def draw(mercer, *arguments, ranks=1):
    mercer(*arguments, "--plot", "p.svg", ranks=ranks)
    return Picture(mercer.path("p.svg"))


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
        ("logistic", 3, "predicted against observed", False),
        ("fisher", 3, "the first two components", False),
        ("kde", 1, "the density", False),
        ("kde", 2, "the density", True),
        ("kde", 3, "the log density at each row", False),
    ],
)
def test_the_picture_suits_the_shape(mercer, command, features, title, raster):
    write_rows(mercer, features)
    picture = draw(mercer, command, "d.csv", "--target", "y", "--standardize", ranks=features)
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
        assert "against observed" in draw(mercer, "logistic", *data, ranks=2).title
        assert "component of each row" in draw(mercer, "fisher", *data).title


def test_a_maps_colours_span_the_data_and_not_its_extrapolation(mercer):
    a = np.linspace(0, 1, 30)
    gap = 0.001 * (-1) ** np.arange(30)
    mercer.write("d.csv", np.c_[a, a + gap, 1000 * gap], header="a,b,y")
    picture = draw(mercer, "gp", "d.csv", "--kernel", "linear", "--noise", 1e-8, ranks=2)
    assert "y, clipped to the data's range" in picture.texts
    assert np.abs(picture.ticks("value")).max() == 1


def test_the_mesh_stays_in_the_kernels_domain(mercer):
    mercer.write("d.csv", "a,b,y\n0,0,0\n1,0,1\n0,2,1\n3,3,0\n")
    picture = draw(mercer, "logistic", "d.csv", "--kernel", "brownian", ranks=2)
    assert picture.named("image")
