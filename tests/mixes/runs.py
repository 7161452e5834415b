"""Runs a mix's command lines, and finds out which rows a seed chose."""

import re
import shlex
import signal
import subprocess
import time

import h5py
import numpy as np
import pandas as pd
from mixes.tables import file_name

SECONDS = 100  # a run takes less than one, so this is a hang


class Refused(Exception):
    """A run was refused for the reason that the mix expected."""


def spell_columns(mix, names):
    """Columns by name, or by number where DATA has no header."""
    spelt = []
    for name in names:
        by_name = mix.form.named or name in mix.record_columns
        spelt.append(name if by_name else str(mix.data_columns.index(name) + 1))
    return ",".join(spelt)


def spell_options(mix, options):
    def spell_list(match):
        return f"{match[1]}=[{spell_columns(mix, match[2].split(','))}]"

    words = []
    for option, value in options.items():
        if isinstance(value, tuple):
            value = spell_columns(mix, value)
        elif option == "--kernel":
            value = re.sub(r"(cols|sphere)=\[(.*?)\]", spell_list, value)
        elif option == "--test":
            value = file_name(mix, "test")
        if value is True:
            words.append(option)
        elif str(value).startswith("-") and value != "-":
            words.append(f"{option}={value}")
        else:
            words += [option, str(value)]
    return words


def run(mercer, mix, launch, *arguments, status=0):
    """Runs a launch. Its command line is printed, which pytest shows after a failure."""
    words = [*arguments, *spell_options(mix, launch.options)]
    print(f"on {launch.ranks} ranks: mercer", shlex.join(words))
    how = {"ranks": launch.ranks, "timeout": SECONDS, "env": mercer.gpu()}
    if launch.refusal is None and mix.may_lack_digits:
        finished = mercer(*words, status=(status, 4), **how)
        if finished.status == status:
            return finished
        assert "rounding errors exceed the tolerance" in finished.error
        raise Refused
    if launch.refusal is None:
        return mercer(*words, status=status, **how)
    status, reason = launch.refusal
    refused = mercer(*words, status=status, **how)
    assert reason in refused.error
    raise Refused


def interrupt(mercer, mix):
    """Starts the fit on one rank, and asks it to stop soon after it has opened its checkpoint.
    Wherever that finds it, the next launch must end with the right answer."""
    words = [mix.command, file_name(mix, "train"), *spell_options(mix, mix.fit.on(1).options)]
    lock = mercer.path("saved") / "mercer-checkpoint.lock"
    with mercer.start(*words, stdout=subprocess.DEVNULL, env=mercer.gpu()) as process:
        deadline = time.monotonic() + SECONDS
        while process.poll() is None and not lock.exists() and time.monotonic() < deadline:
            time.sleep(0.0005)
        time.sleep(mix.stop_after)
        process.send_signal(signal.SIGUSR1)
        try:
            _, messages = process.communicate(timeout=SECONDS)
        finally:
            process.kill()
    print(f"on 1 rank, with SIGUSR1 (exit {process.returncode}): mercer", shlex.join(words))
    assert process.returncode in (0, 75), messages


def probe(mercer, mix, table, command, *options):
    """The manual says that a seeded choice of rows depends only on their order. So a plain table
    of as many rows shows the choice, through a fit that reveals it."""
    mercer.write("probe.csv", table.to_csv(index=False))
    seed = mix.options.get("--seed", 0)
    mercer(command, "probe.csv", "--features", "x", "--lambda", 1, "--seed", seed, *options)


def seeded_subset(mercer, mix, rows, option):
    """Those of the rows that --train-rows or --centers takes."""
    numbers = np.flatnonzero(rows)
    table = pd.DataFrame({"x": numbers, "y": np.sin(numbers)})
    count = mix.options[option]
    probe(mercer, mix, table, "krr", "--kernel", "rbf(l=0.1)", option, count, "--model", "probe.h5")
    with h5py.File(mercer.path("probe.h5")) as model:
        chosen = np.isin(np.arange(len(rows)), model["centers"][:, 0])
    assert chosen.sum() == min(count, rows.sum())
    return chosen


def seeded_folds(mercer, mix, observations, count):
    """Each observation's fold. With a kernel of next to nothing, the held-out prediction is the
    weighted mean of the other folds, which tells the folds apart."""
    point = observations.point.to_numpy()
    table = pd.DataFrame({"x": point, "w": 2 + np.sin(point), "y": np.cos(point)})
    words = ["krr", "--intercept"]
    if mix.classes:
        table["y"] = np.unique(observations.label, return_inverse=True)[1]
        if mix.options.get("--split") != "rows":
            table["y"] = table.groupby("x").y.transform("first")
        words = ["logistic"]
    words += ["--kernel", "1e-30*rbf(l=1)", "--weights", "w", "--folds", count]
    words += ["--split", mix.options.get("--split", "groups"), "--cv-out", "probe_cv.csv"]
    probe(mercer, mix, table, *words)
    folds = pd.factorize(mercer.frame("probe_cv.csv").iloc[:, -1].astype(np.float32))[0]
    assert folds.max() + 1 == count
    return folds
