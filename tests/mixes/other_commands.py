"""Checks of the runs that fit no model to DATA: `gram`, `psd`, `spectral`, `generate`,
`eigen --interval`, and plans."""

import numpy as np
import pandas as pd
from mixes import compare
from mixes.check import assert_picture, check_fit, pose, usable_rows
from mixes.mix import GENERATORS, Launch
from mixes.points import evaluate, feature_kernel
from mixes.references import leading_sign
from mixes.runs import run
from mixes.tables import file_name, make_tables, write_files
from scipy.sparse.csgraph import connected_components
from support.graph_reference import neighbor_graph


def check_gram(mercer, mix, tables):
    finished = run(mercer, mix, mix.fit, "gram", file_name(mix, "train"))
    problem, fitted, _ = pose(mercer, mix, tables, finished.report)
    rows = tables.rows("test" if mix.has("--test") else "train")
    found = compare.read_output(mercer, finished, mix.options["--out"])
    found = compare.without_ids(mix, found, rows)
    expected = problem.kernel[np.ix_(rows.index, fitted)]
    expected[~usable_rows(mix, rows, mix.options.get("--missing"))] = np.nan
    assert found.shape == expected.shape
    compare.assert_close("K", found, expected, 1e-12)
    return 1e-12


def check_psd(mercer, mix, tables):
    finished = run(mercer, mix, mix.fit, "psd", file_name(mix, "train"), status=(0, 1))
    report = finished.report
    problem, fitted, _ = pose(mercer, mix, tables, report)
    values = np.linalg.eigvalsh(problem.kernel[np.ix_(fitted, fitted)])
    # Krylov's values are within their residual of true ones, and a yes may miss √n times that.
    tolerance = 1e-7 if report["solver"] == "krylov" else 1e-12
    extremes = [report["min_eigenvalue"], report["max_eigenvalue"]]
    compare.assert_close("the extreme eigenvalues", extremes, values[[0, -1]], tolerance)
    is_kernel = "sigmoid" not in problem.expression
    assert (report["psd"], finished.status) == (is_kernel, 0 if is_kernel else 1)
    assert_picture(mercer, mix.options)
    return tolerance


def spectral_affinity(mercer, mix, tables, report):
    """The graph, the row whose embedding each row takes, and the fitted observations."""
    if not mix.joins_neighbors:
        problem, fitted, _ = pose(mercer, mix, tables, report)
        return problem.kernel[np.ix_(fitted, fitted)], np.arange(fitted.sum()), fitted
    assert bool(report["kernel"]) == mix.has("--kernel")
    assert not mix.has("--neighbors") or report["neighbors"] == mix.options["--neighbors"]
    problem, fitted, _ = pose(mercer, mix, tables, report | {"kernel": "rbf(l=1)"})
    x = problem.points.scaled(problem.points.features)[fitted]
    graph, firsts = neighbor_graph(x, report["neighbors"])
    return graph.toarray(), firsts, fitted


def check_spectral(mercer, mix, tables):
    """k-means may end in any local optimum, so the clusters must be one: each row of the embedding
    is nearest to its own cluster's mean."""
    finished = run(mercer, mix, mix.fit, "spectral", file_name(mix, "train"))
    affinity, firsts, fitted = spectral_affinity(mercer, mix, tables, finished.report)
    roots = np.sqrt(affinity.sum(axis=1))
    count = mix.options.get("--clusters", 2)
    components = mix.options.get("--components", count)
    found = compare.read_output(mercer, finished, mix.options["--out"])
    found = compare.without_ids(mix, found, tables.rows("train")).iloc[:, 0].to_numpy()
    assert list(~np.isnan(found)) == list(fitted[: len(found)])
    clusters = found[~np.isnan(found)].astype(int)
    assert list(pd.unique(clusters)) == list(range(count))
    assert_picture(mercer, mix.options)

    parts, labels = connected_components(affinity / np.outer(roots, roots) > 1e-14)
    assert finished.report["connected_parts"] == parts
    if parts >= count:
        compare.assert_whole(pd.Series(labels), clusters)
        return 0
    values, vectors = np.linalg.eigh(affinity / np.outer(roots, roots))
    values, vectors = values[::-1], vectors[firsts, ::-1][:, :components]
    compare.assert_close("eigenvalues", finished.report["eigenvalues"], values[:components], 1e-8)
    embedding = vectors / np.linalg.norm(vectors, axis=1)[:, None]
    means = np.array([embedding[clusters == number].mean(axis=0) for number in range(count)])
    squares = ((embedding[:, None] - means) ** 2).sum(axis=2)
    own = squares[np.arange(len(clusters)), clusters]
    tolerance = 1e-7 / (values[components - 1] - values[components])
    assert np.all(own <= squares.min(axis=1) + tolerance)
    compare.assert_close("objective", finished.report["objective"], own.sum(), tolerance, len(own))
    return tolerance


def check_interval(mercer, mix):
    options = mix.options
    finished = run(mercer, mix, mix.fit, "eigen")
    start, end = map(float, options["--interval"].split(","))
    nodes, weights = np.polynomial.legendre.leggauss(options.get("--nodes", 200))
    x = start + (end - start) * (nodes[:, None] + 1) / 2
    roots = np.sqrt(weights * (end - start) / 2)
    kernel = sum(
        evaluate(options["--kernel"], lambda name, given: feature_kernel(name, x, x, given))
    )
    values, vectors = np.linalg.eigh(roots[:, None] * kernel * roots)
    values, vectors = values[::-1], vectors[:, ::-1]
    count = options["--components"]
    compare.assert_close("eigenvalues", finished.report["eigenvalues"], values[:count], 1e-10)
    found = compare.read_output(mercer, finished, options["--out"])
    assert found.shape == (len(x), count)
    for number in range(count):
        function = vectors[:, number] / roots
        sign = leading_sign(function if "--sign-by-values" in options else vectors[:, number])
        size = 1 if "--eigenfunctions" in options else np.sqrt(values[number])
        compare.assert_close("a component", found.iloc[:, number], sign * size * function, 1e-6)
    assert_picture(mercer, options)
    return 1e-6


def generated_errors(name, x, y):
    """What the noise left in each row, by the manual's formulas."""
    if name == "friedman":
        wave = 10 * np.sin(np.pi * x[0] * x[1])
        return y - (wave + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4])
    if name == "sine":
        return y - np.sin(x[0])
    if name == "xor":
        assert np.mean(y == (x[0] * x[1] < 0)) > 0.99
        return np.abs(x[0]) - 1
    return np.hypot(x[0], x[1]) - (1 + y)


def check_generate(mercer, mix):
    name, options = mix.generator, mix.options
    features, noise = GENERATORS[name]
    finished = run(mercer, mix, mix.fit, "generate", name)
    found = compare.read_output(mercer, finished, options.get("--out", "-")).to_numpy()
    assert found.shape == (options.get("--rows", 1000), options.get("--features", features) + 1)
    *x, y = found.T
    deviation = np.sqrt(np.mean(generated_errors(name, x, y) ** 2))
    noise = options.get("--noise-std", noise)
    assert abs(deviation - noise) <= 1e-13 + 6 * noise / np.sqrt(2 * len(y))  # six standard errors
    prefix = run(mercer, mix, Launch(1, options | {"--rows": 9, "--out": "-"}), "generate", name)
    assert np.array_equal(prefix.table, found[:9])
    return 0


def check_plan(mercer, mix, launch):
    """A plan of the fit's own command line, or of a table's size, writes none of its outputs."""
    planning = launch.options
    of_launch = ("--grid", "--threads", "--device")
    options = {key: mix.options[key] for key in mix.options if key not in of_launch}
    arguments = [file_name(mix, "train")]
    if "--plan-size" in planning:
        kept = ("--lambda", "--noise", "--components", "--solver", "--checkpoint", "--centers")
        kept += ("--mean-only", "--neighbors", "--exact-mean")
        options, arguments = {key: options[key] for key in kept if key in options}, []
        options |= {"--out": "out.csv"} if mix.command == "gram" else {}
    before = set(mercer.folder.iterdir())
    planned = Launch(launch.ranks, options | planning)
    report = run(mercer, mix, planned, mix.command, *arguments).report
    written = {path.name for path in set(mercer.folder.iterdir()) - before}
    assert written == {"report.json", planning.get("--sbatch", "report.json")}
    assert report["fits"] and report["planned_memory_mb"] > 0 and report["planned_seconds"] > 0
    assert report["nodes"] == planning.get("--plan-nodes", 1)
    if "--plan-cores" in planning:
        assert report["ranks"] * report["threads"] == report["nodes"] * planning["--plan-cores"]
    assert report["planned_gpus"] == report["nodes"] * planning.get("--plan-gpus", 0)
    if "--plan-size" in planning:
        assert (report["n"], report["d"]) == (3000, 4)
    if "--sbatch" in planning:
        script = mercer.path("job.sbatch").read_text()
        assert f"#SBATCH --nodes={report['nodes']}\n" in script
        assert all(option in script for option in options if option != "--memory")
        assert "--plan-" not in script


def check_mix(mercer, mix):
    """Runs all of a mix. Like each check above, it returns the tolerance of the outputs."""
    if mix.command == "generate":
        return check_generate(mercer, mix)
    if mix.has("--interval"):
        return check_interval(mercer, mix)
    tables = make_tables(mix)
    write_files(mix, tables, mercer.folder)
    if "plan" in mix.others:
        check_plan(mercer, mix, mix.others["plan"])
    checks = {"gram": check_gram, "psd": check_psd, "spectral": check_spectral}
    return checks.get(mix.command, check_fit)(mercer, mix, tables)
