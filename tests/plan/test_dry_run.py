"""--dry-run against closed forms, and --sbatch against a shell."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

PLAN = ("--dry-run", "--report", "plan.json")
CHOLESKY = ("--lambda", 0.1, "--solver", "cholesky")
COMMANDS = "krr gp svc svr oneclass logistic huber quantile fisher eigen kpca spectral kde psd gram"


def table(mercer, rows):
    mercer("generate", "friedman", "--rows", rows, "--out", "train.npy")
    return "train.npy"


@pytest.mark.parametrize("command", COMMANDS.split())
def test_every_command_plans_from_a_size(mercer, command):
    shape = ("--plan-nodes", 3, "--plan-cores", 16, "--threads", 4, "--memory", "64G")
    run = mercer(command, "--plan-size", "30000x7", *shape, *PLAN)
    report = run.report
    assert [report[key] for key in ("n", "d", "nodes", "ranks", "threads")] == [30000, 7, 3, 12, 4]
    assert report["grid"] == [3, 4] and report["fits"] and report["fewest_nodes"] == 1
    assert report["planned_node_memory_mb"] == pytest.approx(4 * report["planned_rank_memory_mb"])
    assert 0 < report["planned_memory_mb"] <= 3 * report["planned_node_memory_mb"] * (1 + 1e-12)
    assert f"solver:          {report['solver']}" in run.stdout
    assert "warning" not in run.stderr


def test_a_plan_counts_the_pilot_search_only_where_it_runs(mercer):
    shape = ("--plan-size", "1e5x10", "--plan-cores", 16, "--memory", "64G", *PLAN)
    chosen = mercer("krr", *CHOLESKY, *shape).stdout
    written = mercer("krr", *CHOLESKY, "--kernel", "rbf(l=1)", *shape).stdout
    assert "  pilot " in chosen and "  pilot " not in written
    assert "at most" not in chosen  # the pilot's bytes are a bound, but far from the peak


@pytest.mark.parametrize(("ranks", "shape"), [(3, ()), (1, ("--plan-cores", 8))])
def test_a_plan_has_the_kernel_that_the_fit_chooses(mercer, ranks, shape):
    x = np.random.default_rng(0).normal(size=(80, 2))
    data = mercer.write("t.npy", np.column_stack([x * [1, 1000], np.abs(x).sum(axis=1)]))
    real = mercer("krr", data, "--report", "r.json").report
    assert "--standardize" in real["chosen"]
    assert mercer("krr", data, *shape, *PLAN, ranks=ranks).report["kernel"] == real["kernel"]


def test_a_plan_writes_only_its_report(mercer):
    mercer.write("m.h5", "an earlier model")
    outputs = ("--model", "m.h5", "--out", "p.csv", "--plot", "p.svg", "--checkpoint", "saved")
    data = table(mercer, 3)
    run = mercer("gp", data, "--test", data, *outputs, "--dry-run", "--report", "-", ranks=4)
    assert run.report["n"] == 3 and "memory per node" in run.stderr
    assert sorted(path.name for path in mercer.folder.iterdir()) == ["m.h5", "train.npy"]
    assert mercer.path("m.h5").read_text() == "an earlier model"


def test_the_fewest_nodes_hold_the_triangle_and_one_fewer_does_not(mercer):
    fit = ("krr", *CHOLESKY, "--plan-size", "400000x10", "--plan-cores", 32, "--memory", "100G")
    report = mercer(*fit, *PLAN).report
    nodes = report["nodes"]
    triangle = 4 * 400000**2 / 2**20
    assert report["fits"] and report["fewest_nodes"] == nodes
    assert triangle < report["planned_memory_mb"] < 1.15 * triangle
    assert triangle / 102400 < nodes <= 1.15 * triangle / 102400 + 1

    short = mercer(*fit, "--plan-nodes", nodes - 1, *PLAN)
    assert not short.report["fits"] and f"use {nodes} nodes" in short.stderr
    error = mercer(*fit, "--plan-nodes", nodes - 1, "--sbatch", "job", status=5).error
    assert f"use {nodes} nodes" in error and not mercer.path("job").exists()


def test_wide_ranks_are_advised_where_the_network_limits_a_rank_per_core(mercer):
    nodes = ("--plan-nodes", 32, "--plan-cores", 128, "--memory", "240G", "--plan-gflops", 40)
    kernel = ("--kernel", "matern(sphere=[lon,lat]) + rbf(cols=[3-10])")
    fit = ("krr", *CHOLESKY, *kernel, "--plan-size", "1e6x10", *nodes, *PLAN)
    usual, fastest = mercer(*fit), mercer(*fit, "--plan-fastest")
    threads = fastest.report["threads"]
    assert usual.report["ranks"] == 4096 == threads * fastest.report["ranks"] and threads >= 4
    assert f"of {threads} threads each" in usual.stderr and "--plan-fastest" in usual.stderr
    assert "warning" not in fastest.stderr + mercer(*fit, "--threads", 1).stderr
    computing = 1e18 / 3 / (4096 * 40e9)
    assert computing < fastest.report["planned_seconds"] < 0.9 * usual.report["planned_seconds"]
    assert fastest.report["planned_seconds"] < 2.5 * computing
    assert fastest.report["planned_checkpoint_mb"] == pytest.approx(4e12 / 2**20)
    assert "checkpoint:      up to 3.64 TiB" in fastest.stdout


@pytest.mark.parametrize(
    ("memory", "solver"), [("50G", "cholesky"), ("25G", "mixed"), ("9G", "cg")]
)
def test_auto_plans_for_the_dearest_solver_that_fits(mercer, memory, solver):
    shape = ("--plan-size", "100000x5", "--plan-cores", 8, "--grid", "4x2", "--memory", memory)
    report = mercer("krr", "--lambda", 1, *shape, *PLAN).report
    assert (report["solver"], report["grid"], report["fits"]) == (solver, [4, 2], True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--dry-run",), "either DATA or --plan-size"),
        (("t.csv", "--dry-run", "--plan-size", "9x9"), "either DATA or --plan-size"),
        (("t.csv", "--plan-nodes", 2), "--plan-nodes goes with --dry-run"),
        (("-", "--sbatch", "job"), "no standard input"),
        (("t.csv", "--sbatch", "t.csv"), "would overwrite the input"),
        (("t.csv", "--dry-run", "--plan-cores", 4, "--threads", 8), "more than a node's 4 cores"),
        (("t.csv", "--dry-run", "--plan-nodes", 1, "--plan-cores", 4, "--grid", "3x3"), "hold 4"),
        (("--dry-run", "--plan-size", "9x2", "--kernel", "same(cols=[1])"), "has no columns"),
        (("--dry-run", "--plan-size", "9x2", "--kernel", "rbf(cols=[a,2-3])"), "more columns"),
        (("t.csv", "--dry-run", "--plan-fastest"), "goes with --plan-cores"),
        (("t.csv", "--dry-run", "--plan-fastest", "--plan-cores", 4, "--threads", 2), "both give"),
        (("t.csv", "--dry-run", "--plan-fastest", "--plan-cores", 4, "--grid", "2x2"), "both give"),
        (("--dry-run", "--plan-size", "9" * 30 + "x2"), "at most"),
        *(
            (("--dry-run", "--plan-size", size), "takes ROWSxFEATURES")
            for size in ("9", "9x", "0x2", "9x2x", "9x2x1x1", "9x-2", "1.5x2", "1ex2")
        ),
    ],
)
def test_refusals(mercer, words, message):
    mercer.write("t.csv", "1,2.5\n3,4\n")
    assert message in mercer("krr", *words, status=2).error


def test_the_script_hands_srun_every_word_as_it_was(mercer):
    nasty = "a b'c\"d$(touch ran)`touch ran`\\\r\n#SBATCH --nodes=9\n*;é"
    folder = mercer.path(nasty)
    folder.mkdir()
    inside = type(mercer)(folder)
    inside.write("-t.csv", np.eye(3))
    options = {"--out": nasty, "--kernel": "2 * rbf(l=[1, 2])", "--lambda": "0.5"}
    words = [word for pair in options.items() for word in pair]
    planning = ("--sbatch", "../job", "--plan-cores", 4, "--memory", "8G", "--dry-run")
    inside("krr", *words, "--intercept", *planning, "--", "-t.csv")

    spy = "import json, os, sys; print(json.dumps([os.getcwd(), *sys.argv[1:]]))"
    mercer.write("srun", f"#!{sys.executable}\n{spy}\n")
    mercer.path("srun").chmod(0o755)
    variables = os.environ | {"PATH": f"{mercer.folder}:{os.environ['PATH']}"}
    seen = json.loads(subprocess.check_output(["bash", "job"], cwd=mercer.folder, env=variables))
    assert seen[0] == str(folder)
    assert seen[3:6] == [str(mercer.binary), "krr", "./-t.csv"]
    options["--report"] = "mercer-job.json"
    assert sorted(seen[6:]) == sorted(["--intercept", *map("=".join, options.items())])
    lines = mercer.path("job").read_bytes().split(b"\n")
    assert [line for line in lines if line.startswith(b"#SBATCH --nodes")] == [b"#SBATCH --nodes=1"]
    assert not list(mercer.folder.rglob("ran"))
