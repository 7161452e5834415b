"""The reference for a Gaussian process, from docs/gaussian-processes.md."""

from dataclasses import dataclass, field

import numpy as np
from mixes.references import Answer, spread


@dataclass
class Posterior(Answer):
    """Each field is by target."""

    conditioned: dict = field(default_factory=dict)
    parts: dict = field(default_factory=dict)  # of the variance, from each term and the noise
    terms: dict = field(default_factory=dict)
    expressions: dict = field(default_factory=dict)
    slopes: dict = field(default_factory=dict)  # of the trend, by column
    noisy_variances: dict = field(default_factory=dict)


def own_noise(problem):
    noise = problem.table.noise.fillna(0).to_numpy()
    if problem.mix.has("--noise-std-column"):
        return noise**2
    return noise * problem.mix.has("--noise-column")


def shared_noise(problem, number):
    has_own = problem.mix.has("--noise-column", "--noise-std-column")
    return problem.parameter("noise", 0 if has_own else None, number)


@dataclass
class Conditioned:
    alpha: np.ndarray
    effects: np.ndarray  # the mean's coefficients
    effect_errors: np.ndarray
    covariance: np.ndarray
    likelihood: float
    condition_number: float


def condition(kernel, noise, basis, y, rows):
    """Universal kriging, where the columns of `basis` have a flat prior."""
    system, h = kernel[np.ix_(rows, rows)] + np.diag(noise), basis[rows]
    solved = np.linalg.solve(system, h)
    information = h.T @ solved
    effects = np.linalg.solve(information, solved.T @ y[rows])
    residuals = y[rows] - h @ effects
    alpha = np.linalg.solve(system, residuals)
    weights = np.linalg.solve(system, kernel[rows])
    unexplained = basis - weights.T @ h
    covariance = kernel - kernel[:, rows] @ weights
    covariance += unexplained @ np.linalg.solve(information, unexplained.T)
    log_determinants = np.linalg.slogdet(system)[1] + np.linalg.slogdet(information)[1]
    constant = (h.shape[0] - h.shape[1]) * np.log(2 * np.pi)
    return Conditioned(
        alpha=spread(rows, alpha),
        effects=effects,
        effect_errors=np.sqrt(np.linalg.inv(information).diagonal()),
        covariance=covariance,
        likelihood=-(residuals @ alpha + log_determinants + constant) / 2,
        condition_number=np.linalg.cond(system),
    )


def variance_parts(terms, noise, rows):
    """Each term counts with the mean diagonal of its centred matrix."""
    blocks = [term[np.ix_(rows, rows)] for term in terms]
    return [block.diagonal().mean() - block.mean() for block in blocks] + [noise[rows].mean()]


def gp(problem, fitted):
    mix, points, answer = problem.mix, problem.points, Posterior()
    basis = np.empty((len(fitted), 0))
    if mix.mean == "constant":
        basis = np.column_stack([np.ones(len(fitted)), *map(points.columns.get, points.trend)])
    for number, name, y, rows in problem.targets(fitted):
        expression = problem.expression
        if mix.separates:
            expression = problem.report["kernels"][number]
        terms = points.terms(expression)
        kernel, w = sum(terms), problem.weights[rows]
        noise = shared_noise(problem, number) + own_noise(problem)
        known = 0
        if mix.mean == "average":  # leave-one-out keeps that of the rows that it tuned on
            averaged = problem.fitted & ~np.isnan(y) if mix.leaves_one_out else rows
            known = np.average(y[averaged], weights=problem.weights[averaged])
        given = condition(kernel, noise[rows] / w, basis, y - known, rows)
        prediction = known + basis @ given.effects + kernel @ given.alpha
        answer.columns[problem.column("prediction", name)] = prediction
        answer.functions[name], answer.expressions[name] = given.alpha, expression
        answer.conditioned[name] = given
        answer.noisy_variances[name] = given.covariance.diagonal() + noise
        answer.terms[name] = [term @ given.alpha for term in terms]
        answer.slopes[name] = dict(zip(points.trend, given.effects[1:], strict=True))
        answer.parts[name] = variance_parts(terms, noise, rows)
        answer.loosen(problem.tolerance(given.condition_number))
        if "log_marginal_likelihood" in problem.report:
            answer.record(log_marginal_likelihood=given.likelihood)
    return answer


def posterior_columns(problem, answer, fitted, options):
    """The columns that follow the predictions. Draws are masked, and judged apart."""
    mix, columns = problem.mix, {}
    open_values = np.ma.array(np.zeros(len(fitted)), mask=True)
    patterns = {rows.tobytes() for *_, rows in problem.targets(fitted)}
    apart = len(patterns) > 1 or mix.separates
    if not mix.has("--mean-only") and "--mean-only" not in options:
        targets = mix.targets if apart else mix.targets[:1]
        for name in targets:
            variance = np.maximum(answer.conditioned[name].covariance.diagonal(), 0)
            columns[f"std_{name}" if apart else "std"] = np.sqrt(variance)
        for name in targets:
            noisy = np.sqrt(answer.noisy_variances[name])
            columns[f"std_noisy_{name}" if apart else "std_noisy"] = noisy
    for name in mix.targets:
        for number in range(1, options.get("--samples", 0) + 1):
            columns[problem.column("sample", name, f"_{number}")] = open_values
    for name in mix.targets if "--terms" in options else ():
        for number, values in enumerate(answer.terms[name], 1):
            columns[problem.column("term", name, f"_{number}")] = values
    return columns
