"""What each method must give, from the manual's formulas.

A reference fits some observations of a `Problem`, and answers for all of them, so a test file, a
held-out share and a fold are only other choices of rows.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg
from mixes.convex import solve_box, solve_machine, solve_softmax
from scipy.special import expit, softmax

ROUNDOFF = np.finfo(float).eps
# The machines are run to a violation of 1e-9, which the kernel's conditioning amplifies.
MACHINE_TOLERANCE = 1e-6


class Problem:
    """A mix's points, with the parameters that it wrote or else those that its report gives."""

    def __init__(self, mix, points, fitted, report, centres=None):
        self.mix, self.points, self.report, self.centres = mix, points, report, centres
        self.table = points.tables.observations
        self.weights = self.table.w.to_numpy() if mix.has("--weights") else np.ones(len(self.table))
        if mix.classes:
            self.classes = sorted(self.table.label[fitted].unique())
            self.indicators = np.column_stack([self.table.label == c for c in self.classes])
        self.fitted = fitted
        self.expression = report["kernel"]
        writes_lengths = mix.has("--kernel") and not mix.open_lengths and "median" not in mix.kernel
        if writes_lengths and not mix.tunes_kernel:
            self.expression = mix.kernel
        self.kernel = points.kernel(self.expression)

    def parameter(self, name, default=None, target=0):
        """An option's value as written, or by the manual's default, or else as it was chosen."""
        written = str(self.mix.options.get(f"--{name}", default))
        if written.startswith("fixed("):
            return float(written[6:-1])
        if name == "delta" and "," in written:  # one for each target, and no list to choose from
            written = written.split(",")[target]
        is_searched = name in ("lambda", "cost", "delta", "noise")
        is_searched |= name == "epsilon" and not self.mix.has("--epsilon")
        is_number = written not in ("None", "auto") and "," not in written
        if is_number and not (is_searched and self.mix.has("--optimize")):
            return float(written)
        reported = np.atleast_1d(self.report[name])
        value = reported[target % len(reported)]
        assert "," not in written or value in map(float, written.split(",")), (name, value)
        return value

    def targets(self, fitted):
        """Each target's number, name, values and rows."""
        for number, name in enumerate(self.mix.targets):
            y = self.table[name].to_numpy()
            yield number, name, y, fitted & ~np.isnan(y)

    def column(self, prefix, target, suffix=""):
        return f"{prefix}_{target}{suffix}" if len(self.mix.targets) > 1 else prefix + suffix

    def tolerance(self, condition):
        """For a linear system: rounding grows with the condition number, and the part of a
        residual that reaches a prediction with its root."""
        iterates = self.report["solver"] in ("cg", "mixed", "krylov") or self.mix.has("--centers")
        iterates |= self.mix.command in ("logistic", "huber")
        residual = float(self.mix.options.get("--tolerance", 1e-8)) if iterates else 0
        return 1e-11 + 50 * ROUNDOFF * condition + 5 * residual * np.sqrt(condition)

    def ridge_tolerance(self, rows, penalty):
        return self.tolerance(1 + self.weights[rows] @ self.kernel.diagonal()[rows] / penalty)


@dataclass
class Answer:
    """Arrays have a row for each observation; masked entries are those that a tie leaves open."""

    columns: dict = field(default_factory=dict)  # of --out, in order
    functions: dict = field(default_factory=dict)  # coefficients, by their name in --gradient
    figures: dict = field(default_factory=dict)  # of the report, as lists
    tolerance: float = 0  # as a share of the largest output

    def record(self, **figures):
        for key, value in figures.items():
            self.figures.setdefault(key, []).append(value)

    def loosen(self, tolerance):
        self.tolerance = max(self.tolerance, tolerance)


def spread(rows, values):
    """Coefficients for all observations, from those of the rows."""
    full = np.zeros((len(rows), *np.shape(values)[1:]))
    full[rows] = values
    return full


def label(word):
    return word if isinstance(word, str) else f"{word:g}"


def best_class(problem, scores, tolerance):
    ordered = np.sort(scores, axis=1)
    tied = ordered[:, -1] - ordered[:, -2] < 10 * tolerance * max(1, np.abs(scores).max())
    return np.ma.array(np.array(problem.classes, dtype=object)[scores.argmax(axis=1)], mask=tied)


def feature_map(kernel, rows):
    """B, where the functions K·B are an orthonormal basis of those that the rows span."""
    values, vectors = np.linalg.eigh(kernel[np.ix_(rows, rows)])
    kept = values > ROUNDOFF * values[-1]
    return spread(rows, vectors[:, kept] / np.sqrt(values[kept]))


def ridge(problem, y, rows, penalty):
    kernel, w = problem.kernel, problem.weights[rows]
    has_intercept = problem.mix.has_intercept
    if problem.centres is not None:
        basis = feature_map(kernel, problem.centres)
        design = np.column_stack([kernel[rows] @ basis, np.full(len(w), 1.0 * has_intercept)])
        penalties = np.append(np.full(basis.shape[1], penalty), 1.0 * (not has_intercept))
        normal = design.T @ (w[:, None] * design) + np.diag(penalties)
        solution = np.linalg.solve(normal, design.T @ (w * y[rows]))
        return basis @ solution[:-1], solution[-1]
    system = kernel[np.ix_(rows, rows)] + np.diag(penalty / w)
    of_y, of_ones = np.linalg.solve(system, np.column_stack([y[rows], np.ones(len(w))])).T
    intercept = of_y.sum() / of_ones.sum() if has_intercept else 0
    return spread(rows, of_y - intercept * of_ones), intercept


def add_function(problem, answer, name, alpha, intercept):
    """Records f + b, and returns its values."""
    answer.functions[name] = alpha
    answer.record(rkhs_norm=np.sqrt(max(alpha @ problem.kernel @ alpha, 0)))
    if problem.mix.has_intercept:
        answer.record(intercept=intercept)
    return problem.kernel @ alpha + intercept


def krr(problem, fitted):
    answer = Answer()
    if problem.mix.classes:
        penalty = problem.parameter("lambda")
        answer.loosen(problem.ridge_tolerance(fitted, penalty))
        scores = [
            add_function(problem, answer, label(name), *ridge(problem, y, fitted, penalty))
            for name, y in zip(problem.classes, 2.0 * problem.indicators.T - 1, strict=True)
        ]
        answer.columns["prediction"] = best_class(problem, np.array(scores).T, answer.tolerance)
        return answer
    for number, name, y, rows in problem.targets(fitted):
        penalty = problem.parameter("lambda", target=number)
        values = add_function(problem, answer, name, *ridge(problem, y, rows, penalty))
        answer.columns[problem.column("prediction", name)] = values
        answer.loosen(problem.ridge_tolerance(rows, penalty))
    return answer


def huber(problem, fitted):
    """Its dual is that of ridge regression, with |α| held to δ·w/λ."""
    answer = Answer()
    for number, name, y, rows in problem.targets(fitted):
        penalty, w = problem.parameter("lambda", target=number), problem.weights[rows]
        bound = problem.parameter("delta", target=number) * w / penalty
        system = problem.kernel[np.ix_(rows, rows)] + np.diag(penalty / w)
        alpha, intercept = solve_box(system, y[rows], -bound, bound, 0)
        values = add_function(problem, answer, name, spread(rows, alpha), intercept)
        answer.columns[problem.column("prediction", name)] = values
        answer.loosen(problem.ridge_tolerance(rows, penalty))
    return answer


def logistic(problem, fitted):
    penalty, binary = problem.parameter("lambda"), len(problem.classes) == 2
    basis = feature_map(problem.kernel, fitted)
    design = np.column_stack([problem.kernel @ basis, np.ones(len(fitted))])
    # The log odds f are a softmax of −f/2 and f/2, whose squared norms add up to half of f's.
    penalties = np.append(np.full(basis.shape[1], 2 * penalty if binary else penalty), 0)
    slopes = solve_softmax(
        design[fitted], problem.indicators[fitted], problem.weights[fitted], penalties
    )
    answer = Answer(tolerance=problem.ridge_tolerance(fitted, penalty))
    probabilities = softmax(design @ slopes, axis=1)
    answer.columns["prediction"] = best_class(problem, probabilities, answer.tolerance)
    for number, name in enumerate(problem.classes):
        answer.columns[f"probability_{label(name)}"] = probabilities[:, number]
        answer.functions[label(name)] = basis @ slopes[:-1, number]
    if binary:
        answer.functions = {"": basis @ (slopes[:-1, 1] - slopes[:-1, 0])}
    return answer


def leading_sign(values):
    """The sign that makes the first of the largest values positive."""
    return np.sign(values[np.argmax(np.abs(values) >= (1 - 1e-6) * np.abs(values).max())])


def fisher(problem, fitted):
    penalty, w = problem.parameter("lambda"), problem.weights[fitted]
    basis = feature_map(problem.kernel, fitted)
    features = problem.kernel @ basis
    features = features - np.average(features[fitted], axis=0, weights=w)
    members = problem.indicators[fitted] * 1.0
    sizes = w @ members
    means = (members * w[:, None]).T @ features[fitted] / sizes[:, None]
    about_means = features[fitted] - members @ means
    within = about_means.T @ (w[:, None] * about_means)
    between = means.T @ (sizes[:, None] * means)
    ratios, directions = scipy.linalg.eigh(between, within + penalty * np.eye(len(within)))
    freedom = w.sum() - np.minimum(1, sizes / members.sum(axis=0)).sum()

    count = problem.mix.options.get("--components", len(sizes) - 1)
    directions = directions[:, ::-1][:, :count]
    directions = directions / np.sqrt(w @ (about_means @ directions) ** 2 / freedom)
    directions = directions * [leading_sign(column) for column in (features[fitted] @ directions).T]
    components = features @ directions
    distances = np.linalg.norm(components[:, None] - means @ directions, axis=2)
    # Scaling to a variance of 1 within the classes magnifies errors by the root of the ratio.
    answer = Answer(tolerance=problem.ridge_tolerance(fitted, penalty) * np.sqrt(1 + ratios[-1]))
    answer.figures["eigenvalues"] = ratios[::-1][:count]
    answer.columns["prediction"] = best_class(problem, -distances, answer.tolerance)
    for number in range(count):
        answer.columns[f"component_{number + 1}"] = components[:, number]
        answer.functions[f"component_{number + 1}"] = basis @ directions[:, number]
    return answer


def machine(problem, answer, rows, y, lower, upper, name="", **constants):
    block = problem.kernel[np.ix_(rows, rows)]
    a, intercept = solve_machine(block, y[rows], lower[rows], upper[rows], **constants)
    answer.loosen(MACHINE_TOLERANCE)
    return add_function(problem, answer, name, spread(rows, a), intercept)


def svr(problem, fitted):
    answer, bound = Answer(), problem.parameter("cost") * problem.weights
    y, epsilon = problem.table.y.to_numpy(), problem.parameter("epsilon")
    answer.columns["prediction"] = machine(
        problem, answer, fitted, y, -bound, bound, epsilon=epsilon
    )
    return answer


def quantile(problem, fitted):
    answer, tau = Answer(), problem.parameter("tau", 0.5)
    y, bound = problem.table.y.to_numpy(), problem.weights / (2 * problem.parameter("lambda"))
    answer.columns["prediction"] = machine(
        problem, answer, fitted, y, (tau - 1) * bound, tau * bound
    )
    return answer


def oneclass(problem, fitted):
    answer, zeros, w = Answer(), np.zeros(len(fitted)), problem.weights
    total = problem.parameter("nu", 0.05) * w[fitted].sum()
    decision = machine(problem, answer, fitted, zeros, zeros, w, total=total)
    on_boundary = np.abs(decision) < 10 * answer.tolerance * max(1, np.abs(decision).max())
    answer.columns["prediction"] = np.ma.array(np.sign(decision), mask=on_boundary)
    answer.columns["decision"] = decision
    return answer


def couple(later, pairs, count):
    """Wu, Lin and Weng's second method: the p that sum to 1 and minimise Σ (rⱼᵢ·pᵢ − rᵢⱼ·pⱼ)²."""
    system = np.ones((count + 1, count + 1))
    system[:count, :count] = system[-1, -1] = 0
    for (first, second), chance in zip(pairs, later, strict=True):
        row = np.zeros(count)
        row[[first, second]] = chance, chance - 1
        system[:count, :count] += np.outer(row, row)
    return np.linalg.solve(system, np.eye(count + 1)[-1])[:count]


def class_costs(problem, fitted):
    written = problem.mix.options.get("--class-weight", "")
    factors = np.ones(len(problem.classes))
    if written == "balanced":
        factors = fitted.sum() / (len(factors) * problem.indicators[fitted].sum(axis=0))
    elif written:
        name, factor = written.split("=")
        factors[[label(word) for word in problem.classes].index(name)] = float(factor)
    return problem.parameter("cost") * problem.weights * (problem.indicators @ factors)


def svc(problem, fitted):
    answer, costs, count = Answer(), class_costs(problem, fitted), len(problem.classes)
    pairs = list(itertools.combinations(range(count), 2))
    votes, decisions = np.zeros((len(fitted), count)), []
    for first, second in pairs:
        y = problem.indicators[:, second] * 1.0 - problem.indicators[:, first]
        lower, upper = np.minimum(y * costs, 0), np.maximum(y * costs, 0)
        name = f"{first} {second}" if count > 2 else ""
        decisions.append(machine(problem, answer, fitted & (y != 0), y, lower, upper, name))
        votes[:, second] += decisions[-1] > 0
        votes[:, first] += decisions[-1] <= 0
    decisions = np.array(decisions).T
    tied = np.abs(decisions).min(axis=1) < 10 * answer.tolerance
    winners = np.array(problem.classes, dtype=object)[votes.argmax(axis=1)]
    answer.columns["prediction"] = np.ma.array(winners, mask=tied)
    if count == 2:
        answer.columns["decision"] = decisions[:, 0]
    if problem.mix.has("--probability"):
        slopes, offsets = (np.array(problem.report[f"platt_{key}"]) for key in ("slope", "offset"))
        assert np.all(slopes >= 0)
        later = np.clip(expit(slopes * decisions + offsets), 1e-7, 1 - 1e-7)
        coupled = np.array([couple(row, pairs, count) for row in later])
        for name, column in zip(problem.classes, coupled.T, strict=True):
            answer.columns[f"probability_{label(name)}"] = column
    return answer


def leading_pairs(problem, matrix, count):
    """The eigenpairs, and a tolerance: a vector's error is that of the matrix over the gap."""
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1], vectors[:, ::-1]
    gap = -np.diff(values[: count + 1]).max()
    residual = float(problem.mix.options.get("--tolerance", 1e-8))
    error = residual if problem.report["solver"] == "krylov" else 1e-13
    return values[:count], vectors[:, :count], 1e-11 + 5 * error * values[0] / gap


def eigen(problem, fitted):
    mix, roots = problem.mix, np.sqrt(problem.weights[fitted])
    matrix = roots[:, None] * problem.kernel[np.ix_(fitted, fitted)] * roots
    values, vectors, tolerance = leading_pairs(problem, matrix, mix.options["--components"])
    answer = Answer(figures={"eigenvalues": values, "trace": [matrix.trace()]}, tolerance=tolerance)
    for number, (value, vector) in enumerate(zip(values, vectors.T, strict=True), 1):
        sign = leading_sign(vector / roots if mix.has("--sign-by-values") else vector)
        divisor = value if mix.has("--eigenfunctions") else np.sqrt(value)
        alpha = spread(fitted, sign * roots * vector / divisor)
        answer.functions[f"component_{number}"] = alpha
        answer.columns[f"component_{number}"] = problem.kernel @ alpha
    return answer


def kpca(problem, fitted):
    centring = np.eye(fitted.sum()) - 1 / fitted.sum()
    matrix = centring @ problem.kernel[np.ix_(fitted, fitted)] @ centring
    count = problem.mix.options.get("--components", 2)
    values, vectors, tolerance = leading_pairs(problem, matrix, count)
    answer = Answer(tolerance=tolerance)
    answer.figures = {"eigenvalues": values, "explained_variance_ratio": values / matrix.trace()}
    for number, (value, vector) in enumerate(zip(values, vectors.T, strict=True), 1):
        alpha = spread(fitted, leading_sign(vector) * vector / np.sqrt(value))
        scores = problem.kernel @ alpha
        answer.functions[f"component_{number}"] = alpha
        answer.columns[f"component_{number}"] = scores - scores[fitted].mean()
    return answer


def bandwidths(problem, x, shares):
    written = str(problem.mix.options.get("--bandwidth", ""))
    if written == "scott":
        variance = (shares @ (x - shares @ x) ** 2).mean()
        return [np.sqrt(variance) * (shares @ shares) ** (1 / (x.shape[1] + 4))]
    if written:
        return [float(word) for word in written.split(",")]
    assert len(problem.report["bandwidth"]) == x.shape[1]
    return problem.report["bandwidth"]


def kde(problem, fitted):
    points, shares = problem.points, problem.weights[fitted] / problem.weights[fitted].sum()
    x = points.scaled(points.features)[fitted]
    widths = bandwidths(problem, x, shares)
    lengths = np.broadcast_to(widths, x.shape[1])
    volume = np.prod(np.sqrt(2 * np.pi) * lengths) * np.prod([*points.deviations.values()])
    alpha = spread(fitted, shares)
    density = points.kernel(f"rbf(l={lengths.tolist()})") @ alpha / volume
    return Answer({"log_density": np.log(density)}, {"": alpha}, {"bandwidth": widths}, 1e-12)
