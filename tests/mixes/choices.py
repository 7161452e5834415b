"""Holds a fit to its line `chosen`: pasted back it gives the same outputs, and another number of
ranks chooses alike."""

import re
import shlex

import numpy as np
from mixes.mix import SCALED_BY_SPREADS
from mixes.runs import run
from mixes.tables import file_name

SEARCHING = ("--optimize", "--tune-steps", "--tune-rows", "--fit-amplitude")
# These have been checked, and leave the model as it is.
EXTRAS = ("--cv-out", "--model", "--plot", "--checkpoint", "--checkpoint-interval", "--time-limit")
NUMBER = r"\d[\d.]*(e[-+]?\d+)?"


def chosen_words(report):
    return shlex.split(report.get("chosen", ""))


def is_standardized(mix, report):
    said = {"--standardize", "--no-standardize"}.intersection(chosen_words(report))
    assert len(said) == mix.chooses_scaling, report.get("chosen")
    if said and mix.command in SCALED_BY_SPREADS:
        assert ("--standardize" in said) == mix.wide_feature
    return mix.has("--standardize") or "--standardize" in said


def check_again(fit, launch, *words, tolerance=0):
    """Runs another command line, whose outputs must be those of the fit. Returns its report."""
    mix = fit.mix
    finished = run(fit.mercer, mix, launch, mix.command, file_name(mix, "train"), *words)
    part = "test" if mix.has("--test") else "train"
    fit.check_outputs(finished, launch.options, part, fit.usable, tolerance)
    return finished.report


def check_pasting(fit):
    mix, words = fit.mix, chosen_words(fit.finished.report)
    launch = mix.fit.on(1).without(*EXTRAS, *words)
    if mix.separates:  # the line has only the start that the targets' searches share
        # The search of a written kernel counts twins twice, so it has another likelihood.
        if not (mix.twins and "--kernel" in words):
            check_again(fit, launch, *words, tolerance=1e-6)
        return
    lambdas_differ = mix.command == "krr" and np.ptp(fit.finished.report["lambda"]) > 0
    if lambdas_differ and mix.has("--optimize"):  # neither they nor their search is in the line
        return
    report = check_again(fit, launch.without(*SEARCHING), *words)
    assert lambdas_differ or "chosen" not in report, "the pasted line left something to choose"


def check_other_ranks(fit):
    mix, line = fit.mix, fit.finished.report["chosen"]
    launch = mix.fit.on(3 if mix.fit.ranks == 1 else 1).without(*EXTRAS)
    if mix.tunes_kernel:  # the ranks round differently, and a search amplifies that
        other = check_again(fit, launch, tolerance=1e-6)["chosen"]
        assert re.sub(NUMBER, "#", other) == re.sub(NUMBER, "#", line)
    else:
        assert check_again(fit, launch)["chosen"] == line


def check_choices(fit):
    mix, report = fit.mix, fit.finished.report
    if "chosen" in report:
        check_pasting(fit)
        check_other_ranks(fit)
    elif mix.separates:
        assert not mix.pilots_kernel
    else:
        assert not mix.chooses
