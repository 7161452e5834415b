"""The two convex problems behind the reference's machines and losses, solved to rounding."""

import numpy as np
from scipy.special import logsumexp, softmax


def solve_box(quadratic, linear, lower, upper, total):
    """Minimises ½xᵀQx − cᵀx for lower ≤ x ≤ upper and Σx = total, by a primal-dual interior-point
    method. Returns x and the multiplier of the sum."""
    count, width = len(linear), upper - lower
    share = (total - lower.sum()) / width.sum()
    below, above = share * width, (1 - share) * width  # the distances to the bounds
    push_up, push_down, multiplier = np.ones(count), np.ones(count), 0.0
    system = np.ones((count + 1, count + 1))
    system[-1, -1] = 0
    for _ in range(200):
        x = lower + below
        gap = (below @ push_up + above @ push_down) / (2 * count)
        if gap < 1e-19 * width.mean():
            break
        aim = 0.15 * gap
        system[:-1, :-1] = quadratic + np.diag(push_up / below + push_down / above)
        slope = quadratic @ x - linear + multiplier - aim / below + aim / above
        try:
            *step, multiplier_step = np.linalg.solve(system, np.append(-slope, total - x.sum()))
        except np.linalg.LinAlgError:  # the barrier is lost in the rounding of a singular Q
            break
        step = np.array(step)
        up_step = (aim - push_up * step) / below - push_up
        down_step = (aim + push_down * step) / above - push_down
        shrinks = [-step / below, step / above, -up_step / push_up, -down_step / push_down]
        length = 1 / max(1, np.max(shrinks) / 0.99)
        below, above = below + length * step, above - length * step
        push_up, push_down = push_up + length * up_step, push_down + length * down_step
        multiplier += length * multiplier_step
    assert gap < 1e-11 * width.mean(), "the reference did not converge"
    return lower + below, multiplier


def middle_intercept(errors, lower, upper, epsilon, total):
    """The middle of the b that minimise the primal loss, which is piecewise linear in b."""
    corners = np.concatenate([errors - epsilon, errors + epsilon])
    order = np.argsort(corners)
    slopes = total - upper.sum() + np.cumsum(np.concatenate([upper, -lower])[order])
    rounding = 1e-10 * (upper - lower).sum()
    first, last = np.argmax(slopes > -rounding), np.argmax(slopes > rounding)
    return (corners[order][first] + corners[order][last]) / 2


def solve_machine(kernel, y, lower, upper, epsilon=0, total=0):
    """The dual of docs/svm.md: min ½aᵀKa − yᵀa + ε‖a‖₁. Returns a and the intercept."""
    if epsilon == 0:
        a, _ = solve_box(kernel, y, lower, upper, total)
    else:  # a is a positive part plus a negative one
        zeros = np.zeros(len(y))
        parts, _ = solve_box(
            np.block([[kernel, kernel], [kernel, kernel]]),
            np.concatenate([y - epsilon, y + epsilon]),
            np.concatenate([zeros, lower]),
            np.concatenate([upper, zeros]),
            total,
        )
        a = parts.reshape(2, -1).sum(axis=0)
    return a, middle_intercept(y - kernel @ a, lower, upper, epsilon, total)


def solve_softmax(design, indicators, weights, penalties):
    """Minimises the weighted log loss of softmax(design·B) plus Σ penaltiesⱼ·‖Bⱼ‖², by Newton."""
    classes = indicators.shape[1]
    slopes = np.zeros((design.shape[1], classes))

    def loss(slopes):
        scores = design @ slopes
        misfit = logsumexp(scores, axis=1) - (scores * indicators).sum(axis=1)
        return weights @ misfit + penalties @ (slopes**2).sum(axis=1)

    # One constant added to all the intercepts changes nothing, so the steps hold their sum.
    held = np.kron(np.diag(penalties == 0), np.ones((classes, classes)))
    for _ in range(200):
        p = softmax(design @ slopes, axis=1)
        gradient = design.T @ (weights[:, None] * (p - indicators))
        gradient += 2 * penalties[:, None] * slopes
        spread = weights[:, None, None] * p[:, :, None] * (np.eye(classes) - p[:, None])
        hessian = np.einsum("ij,icd,ik->jckd", design, spread, design, optimize=True)
        hessian = hessian.reshape(held.shape) + held + np.diag(np.repeat(2 * penalties, classes))
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(slopes.shape)
        if np.abs(design @ step).max() < 1e-9:
            return slopes - step
        while loss(slopes - step) > loss(slopes) * (1 + 1e-12):
            step /= 2
        slopes = slopes - step
    raise AssertionError("the reference did not converge")
