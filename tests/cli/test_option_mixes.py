"""Seeded mixes of commands and options. Whatever the mix, the answer does not depend on the launch,
and the saved model repeats it. MERCER_TEST_MIXES asks for more than the usual number."""

import itertools
import os
import random

import numpy as np
import pandas as pd
import pytest

KERNELS = [
    "rbf",
    "laplacian",
    "matern(nu=2.5,l=ard)",
    "fixed(2)*rq(l=fixed(1.5))",
    "rbf(cols=[a,b])+0.5*linear(cols=[c])",
    "poly(degree=2)*rbf(l=3)",
    "rbf(l=2)*periodic(period=fixed(3),cols=[a])",
]
TUNE = "--tune-steps 3 --tune-rows 40 --optimize"
FOLDS = ["--folds 3", "--folds 4 --cv-out cv.csv", "--fold-column fold"]
LINEAR = ["--solver cholesky", "--solver mixed", "--solver cg"]
EIGEN = ["--solver dense", "--solver krylov"]
TIGHT = "--tolerance 1e-9"

# A command's targets, and groups of options, from each of which at most one is drawn.
COMMANDS = {
    "krr": (
        ["y", "y,z", "label --classify"],
        ["--lambda 0.1", "--lambda auto", "--lambda 0.01,0.1,1", "--lambda fixed(0.2)"],
        ["--intercept"],
        [f"--centers 20 {TIGHT}"],
        LINEAR,
        FOLDS,
        [TUNE],
    ),
    "gp": (
        ["y", "y,z"],
        ["--noise 0.1", "--noise fixed(0.2)"],
        ["--noise-column noise", "--noise-std-column noise"],
        ["--mean zero", "--mean constant", "--trend fold"],
        ["--mean-only", "--covariance cov.npy", "--folds 3", "--separate --fit-amplitude"],
        ["--terms"],
        [TUNE],
    ),
    "svc": ([f"label {TIGHT}", f"sign {TIGHT}"], ["--cost 5", "--cost fixed(2)"], FOLDS, [TUNE]),
    "svr": ([f"y {TIGHT}"], ["--epsilon 0", "--cost 3"], FOLDS, [TUNE]),
    "quantile": ([f"y {TIGHT}"], ["--tau 0.83"], ["--lambda 0.1"]),
    "logistic": (["label", "sign"], ["--lambda 0.05"], LINEAR),
    "huber": (["y", "y,z"], ["--delta 0.3"], LINEAR),
    "fisher": (["label", "sign"], ["--components 1"], LINEAR),
    "eigen": (["y"], ["--components 3"], ["--eigenfunctions"], EIGEN),
    "kpca": (["y"], ["--components 4"], EIGEN),
    "kde": (["y"], ["--bandwidth 0.4"]),
}
OPTIONAL_COLUMNS = ["y", "z", "label", "sign", "w", "noise", "fold", "name", "colour"]


def make_table(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    table["y"] = np.sin(table.a) + table.b + 0.2 * rng.normal(size=rows)
    table["z"] = (table.c**2 + 0.2 * rng.normal(size=rows)).mask(rng.random(rows) < 0.1)
    table["label"] = np.array(["low", "middle", "high"])[np.digitize(table.y, [-0.5, 0.5])]
    table["sign"] = np.where(table.y > 0, 1, -1)
    table["w"] = rng.uniform(0.3, 2, rows) * (rng.random(rows) > 0.1)
    table["noise"] = rng.uniform(0.05, 0.3, rows)
    table["fold"] = rng.integers(0, 4, rows)
    table["name"] = [f"row {i}" for i in range(rows)]
    table["colour"] = rng.choice(["red", "green"], rows)
    table["b"] = table.b.mask(rng.random(rows) < 0.05)
    return table


def draw_mix(chance):
    command = chance.choice([*COMMANDS, "krr", "krr", "gp"])
    targets, *groups = COMMANDS[command]
    groups += [["--standardize"], ["--id name"], ["--one-hot colour"], ["--train-rows 50"]]
    groups += [["--plot p.svg"], ["--checkpoint saved"], ["--seed 7"]]
    groups += [["--weights w"]] if command != "kpca" else []
    words = ["--target", chance.choice(targets), "--missing", chance.choice(["drop", "mean"])]
    words += [chance.choice(group) for group in groups if chance.random() < 0.5]
    words = " ".join(words).split()
    named = ",".join(words).split(",")
    unused = ",".join(column for column in OPTIONAL_COLUMNS if column not in named)
    kernel = ["--kernel", chance.choice(KERNELS)] if command != "kde" else []
    return [command, "train.csv", "--drop", unused, *kernel, *words]


def refused_option(words):
    """The option that the rest of a mix excludes, or None if the mix must fit."""
    given = dict(itertools.pairwise(words))
    solver, target = given.get("--solver"), given["--target"]
    if "--centers" in given and solver == "mixed":
        return "--centers"
    if "--covariance" in given and target == "y,z":  # z has gaps that y has not
        return "--covariance"
    if "--fit-amplitude" in words and given["--kernel"].startswith("fixed("):
        noisy = any(word.startswith("--noise") for word in words)
        return "--fit-amplitude" if noisy and "--optimize" not in words else None
    if words[0] == "logistic" and target == "label" and solver in ("cholesky", "mixed"):
        return "--solver"
    return None


@pytest.mark.parametrize("seed", range(int(os.environ.get("MERCER_TEST_MIXES", "12"))))
def test_a_mix_of_options(mercer, seed):
    chance = random.Random(seed)
    mercer.write("train.csv", make_table(chance.randrange(60, 140), seed).to_csv(index=False))
    mercer.write("test.csv", make_table(chance.randrange(1, 40), seed + 1).to_csv(index=False))
    words = draw_mix(chance)
    fit = (*words, "--test", "test.csv", "--out", "-", "--model", "m.h5")
    ranks, grid = chance.choice([(2, "2x1"), (3, "1x3"), (4, "2x2")])
    refused = refused_option(words)
    alone = mercer(*fit, status=2 if refused else 0)
    layout = ("--grid", grid, "--block", chance.choice([7, 16, 200]))
    shared = mercer(*fit, *layout, ranks=ranks, status=alone.status)
    if refused:
        assert shared.error == alone.error
        assert alone.error.startswith(refused)
        return
    again = mercer("predict", "m.h5", "test.csv", *{"--mean-only", "--terms"}.intersection(words))
    pd.testing.assert_frame_equal(shared.frame, alone.frame, rtol=1e-5, atol=1e-5, obj=str(words))
    pd.testing.assert_frame_equal(again.frame, shared.frame, rtol=1e-9, atol=1e-9, obj=str(words))
