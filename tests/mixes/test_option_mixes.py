"""Seeded mixes of commands, options and forms of input, on 1 to 4 ranks. Each agrees with a
reference in NumPy and SciPy, or is refused for the reason that the mix expects.

    draw.py, draw_methods.py, mistakes.py     draw a mix (mix.py), and tables.py writes its files
    points.py, references.py, posterior.py    compute what it must give, with convex.py
    check.py, held_out.py, other_commands.py  run it (runs.py) and compare (compare.py)
    choices.py, expressions.py                check what the command chose where it was free to

MERCER_TEST_MIXES=FIRST:END[:STEP] runs that range of seeds in place of the usual few, and
MERCER_TEST_GPU_SHARE=1 gives every run a GPU.
"""

import itertools
import os
import re

import numpy as np
import pytest
from mixes.check import Fit
from mixes.convex import solve_machine
from mixes.draw import draw_mix
from mixes.mix import Launch, Mix
from mixes.other_commands import check_mix
from mixes.runs import Refused, run
from mixes.tables import make_tables, write_files
from sklearn.svm import SVR

BENCHMARK_SEEDS = range(500)
USUAL_COUNT = 40


def traits(mix):
    """What a mix tries: its commands, form and options, and then the pairs of options in a run."""
    runs = [] if mix.fit.refusal else mix.drawn()
    singles = {mix.form_name, *(word for command, options in runs for word in (command, *options))}
    pairs = {pair for _, options in runs for pair in itertools.combinations(options, 2)}
    return singles, pairs


def usual_seeds():
    """The few seeds that try the most, chosen one at a time."""
    untried = {seed: traits(draw_mix(seed)) for seed in BENCHMARK_SEEDS}
    chosen = []
    for _ in range(USUAL_COUNT):
        chosen.append(max(untried, key=lambda seed: tuple(map(len, untried[seed]))))
        singles, pairs = untried.pop(chosen[-1])
        untried = {seed: (own[0] - singles, own[1] - pairs) for seed, own in untried.items()}
    return sorted(chosen)


ASKED = os.environ.get("MERCER_TEST_MIXES")
SEEDS = range(*map(int, ASKED.split(":"))) if ASKED else usual_seeds()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mix(mercer, seed, record_property):
    try:
        record_property("tolerance", check_mix(mercer, draw_mix(seed)))
    except Refused:
        record_property("refused", True)


@pytest.fixture(scope="module")
def offered(module_mercer):
    """Each command beside each option in its help."""
    listing = module_mercer("--help").stdout.split("Commands:")[1].split("Exit status:")[0]
    pairs = set()
    for command in re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE):
        text = module_mercer(command, "--help").stdout
        pairs |= {(command, option) for option in re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)}
    assert ("predict", "--gradient") in pairs
    return pairs


def drawn_by(seeds):
    """The same pairs, from the mixes that run to their end."""
    mixes = [mix for mix in map(draw_mix, seeds) if not mix.fit.refusal]
    runs = [launch for mix in mixes for launch in mix.drawn()]
    return {(command, option) for command, options in runs for option in options}


def test_each_command_is_drawn_with_each_of_its_options(offered):
    assert sorted(offered - drawn_by(range(10_000))) == []


def test_the_usual_seeds_draw_every_command_and_every_option(offered):
    commands, options = zip(*offered, strict=True)
    drawn = {word for pair in drawn_by(usual_seeds()) for word in pair}
    assert sorted({*commands, *options} - drawn) == []


def test_the_comparison_notices_one_cell_that_is_off_by_a_millionth(mercer):
    options = {"--kernel": "1*rbf(l=1)+1*linear", "--noise": 0.1, "--terms": True}
    options |= {"--out": "out.npy", "--report": "report.json"}
    columns = ("a", "b", "c")
    mix = Mix(0, "gp", targets=("y",), features=columns, data_columns=[*columns, "y"])
    mix.fit = Launch(1, options)
    tables = make_tables(mix)
    write_files(mix, tables, mercer.folder)
    fit = Fit(mercer, mix, tables, run(mercer, mix, mix.fit, "gp", "train.csv"))
    fit.check()
    outputs = mercer.read("out.npy")
    outputs[7, -1] += 1e-6
    mercer.write("out.npy", outputs)
    with pytest.raises(AssertionError, match="term_2"):
        fit.check()


def test_the_reference_machine_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=40), rng.normal(size=40), rng.uniform(0.5, 2, 40)
    kernel = np.exp(-np.abs(x[:, None] - x))
    a, intercept = solve_machine(kernel, y, -3 * w, 3 * w, epsilon=0.2)
    peer = SVR(kernel="precomputed", C=3, epsilon=0.2, tol=1e-9).fit(kernel, y, sample_weight=w)
    # LIBSVM keeps kernel values in single precision.
    np.testing.assert_allclose(kernel @ a + intercept, peer.predict(kernel), atol=1e-5)
