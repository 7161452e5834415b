"""Runs across three hosts that share nothing but files and TCP. Needs scripts/hosts.sh."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    "MERCER_TEST_HOSTS" not in os.environ, reason="run this under scripts/hosts.sh"
)
FIT = ("krr", "train.npy", "--kernel", "rbf(l=1)", "--lambda", 0.1, "--intercept")


def launch(mercer, *arguments):
    """Five ranks on three hosts; the usual launcher would allow only shared memory."""
    words = [os.environ.get("MERCER_MPIEXEC", "mpiexec"), "-n", 5, mercer.binary, *arguments]
    return subprocess.Popen(
        [*map(str, words), "--threads", "1"],
        cwd=mercer.folder,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def bytes_from_host(number):
    words = ["ip", "netns", "exec", f"10.77.0.{number}", "cat"]
    return int(subprocess.check_output([*words, "/sys/class/net/eth0/statistics/tx_bytes"]))


def living_ranks(mercer):
    """This process namespace holds only what the test started."""
    links = Path("/proc").glob("[0-9]*/exe")
    return sorted(int(link.parent.name) for link in links if is_link_to(link, mercer.binary))


def is_link_to(link, target):
    try:
        return link.readlink() == target
    except OSError:
        return False


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_hosts_give_one_rank_s_answer(mercer, solver):
    mercer("generate", "friedman", "--rows", 500, "--out", "train.npy")
    fit = (*FIT, "--solver", solver, "--tolerance", 1e-11)
    mercer(*fit, "--out", "alone.npy")
    before = bytes_from_host(3)
    process = launch(mercer, *fit, "--out", "apart.npy", "--report", "r.json")
    log = process.communicate(timeout=100)[1]
    assert process.returncode == 0, log
    assert '"nodes": 3' in mercer.path("r.json").read_text()
    assert bytes_from_host(3) - before > 100_000
    np.testing.assert_allclose(mercer.read("apart.npy"), mercer.read("alone.npy"), rtol=1e-9)


def test_a_killed_rank_ends_the_run_promptly_and_cleanly(mercer):
    mercer("generate", "friedman", "--rows", 12_000, "--out", "train.npy")
    mercer.write("m.h5", "an earlier model")
    process = launch(mercer, *FIT, "--solver", "cholesky", "--model", "m.h5", "--out", "p.csv")
    assert any(line.startswith("rows:") for line in process.stderr)
    time.sleep(0.5)
    ranks = living_ranks(mercer)
    assert len(ranks) == 5
    os.kill(ranks[-1], signal.SIGKILL)
    log = process.communicate(timeout=15)[1]
    assert process.returncode != 0, log
    deadline = time.monotonic() + 5
    while living_ranks(mercer) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert living_ranks(mercer) == []
    assert sorted(path.name for path in mercer.folder.iterdir()) == ["m.h5", "train.npy"]
    assert mercer.path("m.h5").read_text() == "an earlier model"
