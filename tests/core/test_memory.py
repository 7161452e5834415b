"""The memory promise and what grows with the ranks, on a few of the benchmark's jobs."""

import importlib
import resource
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts" / "bench"))
jobs = importlib.import_module("bench_memory")

SMALL = jobs.Shape(900, 3, classes=3)


@pytest.fixture
def plain(mercer):
    mercer.skip_if_sanitized()
    return mercer


def within(mercer, words, ranks, budget, status):
    limits = ("--threads", 1, "--memory", f"{budget:.0f}M", "--report", "r.json")
    return mercer(*words, *limits, ranks=ranks, status=status)


@pytest.mark.parametrize("seed", range(8))
def test_a_tight_budget_is_kept_or_a_sufficient_one_is_named(plain, seed):
    """Every job runs in the end. While its data are being read, a refusal names only a floor."""
    words, ranks, budget = jobs.draw_mix(plain.folder, seed)
    run = within(plain, words, ranks, budget, status=(0, 5))
    for _ in range(3):
        if run.status == 0:
            break
        assert jobs.stated_need(run.error) > budget
        budget = 1.25 * jobs.stated_need(run.error)
        allowed = (0, 5) if "or more" in run.error else 0
        run = within(plain, words, ranks, budget, status=allowed)
    assert run.status == 0, run.error
    assert run.report["peak_rss_mb"] <= budget


@pytest.mark.parametrize(
    ("command", "shape", "budget"),
    [
        ("gram", "long", 200),
        ("kde", "long", 100),
        ("krr --lambda 1 --intercept", "wide", 200),
        ("krr --lambda 1 --classify --centers 50", "classes", 100),
    ],
)
def test_long_wide_and_many_class_jobs_keep_a_small_budget(plain, command, shape, budget):
    words = jobs.job_words(plain.folder, command, jobs.SHAPES[shape])
    assert within(plain, words, 1, budget, status=0).report["peak_rss_mb"] <= budget


@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["-v", "-d"])
def test_no_address_limit_hangs(plain, limit):
    words = jobs.job_words(plain.folder, "krr --lambda 1 --solver cholesky", SMALL)
    statuses = []
    for megabytes in (200, 400, 600, 4000):
        run = plain(
            *words,
            *("--threads", 2),
            status=(0, 5),
            timeout=30,
            preexec_fn=lambda size=megabytes << 20: resource.setrlimit(limit, (size, size)),
        )
        assert run.status == 0 or "ulimit" in run.error
        statuses.append(run.status)
    assert (statuses[0], statuses[-1]) == (5, 0)


@pytest.mark.parametrize(
    "name",
    [
        "krr --lambda 1 --solver cholesky",
        "krr --lambda 0.1,1 --folds 3 --train-rows 1500",
        "cg, blocks",
        "kpca --components 5",
        "svc",
        "gp --noise 1 --kernel matern --neighbors 5",
    ],
)
def test_nothing_on_a_rank_grows_from_4_ranks_to_16(plain, name):
    words = [*jobs.growth_jobs(plain.folder, 1600)[name], "--threads", 1, "--report", "r.json"]
    few, many = (plain(*words, "--block", 50, ranks=ranks).report for ranks in (4, 16))
    assert many["largest_buffer_mb"] <= few["largest_buffer_mb"]
    assert many["traffic"]["collectives"] <= 1.5 * few["traffic"]["collectives"]
    assert many["traffic"]["sent_mb"] <= 1.5 * few["traffic"]["sent_mb"]


@pytest.mark.parametrize("preconditioner", ["low-rank", "blocks"])
def test_an_iteration_takes_few_collectives(mercer, preconditioner):
    data = jobs.write_table(mercer.folder, SMALL, "numbers", SMALL.rows)
    fit = ("krr", data, "--kernel", "matern(nu=0.5,l=median)", "--lambda", 1e-3)
    fit += ("--report", "r.json")
    solver = ("--solver", "cg", "--preconditioner", preconditioner)
    rough, fine = (mercer(*fit, *solver, "--tolerance", t, ranks=3).report for t in (1e-1, 1e-3))
    steps = fine["iterations"] - rough["iterations"]
    calls = fine["traffic"]["collectives"] - rough["traffic"]["collectives"]
    assert steps >= 2 and calls <= 6 * steps
