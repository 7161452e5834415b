"""Draws a mix's kernel, and the options of its method."""

from mixes.expressions import has_number, with_amplitudes
from mixes.mix import SCALED_BY_SPREADS, SUPERVISED

# Each has a term that falls with distance.
KERNELS = [
    "rbf(l=1.3)",
    "rbf(gamma=0.4)",
    "laplacian(l=2.5)",
    "exponential(l=2)",
    "matern(nu=2.5,l=1.7)",
    "matern(nu=1.2,l=2)",
    "matern(nu=free(1.5),l=2)",
    "fixed(2)*rq(l=fixed(1.5),alpha=2)",
    "poly(degree=2)*rbf(l=1.5)",
    "1.5*rbf(l=1)+0.3*linear",
    "rbf(l=1)+0.5*cosine+0.2*tanimoto",
    "2*(rbf(l=1)+matern(l=3))",
    "rbf(l=median)",
    "2*laplacian(l=median)+0.3*linear",
]
KERNELS_WITH_COLUMNS = [
    "rbf(l=1,cols=[a])+rbf(l=2,cols=[b,c])",
    "rbf(l=1.2,cols=[a,b])+0.5*linear(cols=[c])",
    "matern(l=[1,2,1.5],cols=[a,b,c])",
    "rbf(l=2)*periodic(period=fixed(3),cols=[a])",
    "matern(nu=2.5,l=[2,1],angle=30,cols=[a,b])+0.4*rq(l=1,cols=[c])",
    "spherical(l=4,cols=[a,b,c])",
]
# For a column c that stays positive, as --standardize would not leave it.
KERNELS_FOR_RAW_COLUMNS = [
    "rbf(l=1,cols=[a,b])+0.5*chi2(cols=[c])",
    "rbf(l=1,cols=[a,b])*brownian(cols=[c])",
]
SPHERE = "matern(l=200,sphere=[a,b])+0.5*rbf(l=1,cols=[c])"
OPEN_KERNELS = [None, "rbf", "laplacian", "matern(nu=2.5,l=ard)", "rq+0.2*linear"]
DOT_PRODUCTS = ["linear", "poly(degree=2,gamma=0.3,coef0=1)"]


def draw_kernel(chance, mix):
    command, form = mix.command, mix.form
    if command == "kde":
        return
    if command == "gp" and mix.is_dense:
        chance.maybe(mix.options, "--neighbors", 10, share=0.3)
    if command == "spectral" and mix.is_dense and chance.flip(0.4):
        if chance.flip(0.7):
            mix.options["--neighbors"] = chance.pick(4, 7)
            chance.maybe(mix.options, "--kernel", "rbf(l=1.3)")
        return

    if form.holds == "matrix":
        kernels = ["precomputed", "0.7*precomputed"]
    elif mix.form_name == "sparse libsvm":
        kernels = ["rbf(l=1.3)", "laplacian(l=2.5)", "1.5*matern(l=1)+0.3*tanimoto", None]
    else:
        kernels = [*KERNELS, *OPEN_KERNELS]
        if not mix.has("--one-hot"):
            kernels += [*KERNELS_WITH_COLUMNS, SPHERE]
        if not mix.has("--standardize", "--one-hot"):
            kernels += KERNELS_FOR_RAW_COLUMNS
        if not mix.has("--neighbors"):
            kernels += DOT_PRODUCTS
    if command == "spectral":  # an affinity is not negative
        kernels = [k for k in kernels if not any(f in str(k) for f in ("linear", "cos", "tani"))]
    if command == "psd" and form.holds != "matrix" and chance.flip(0.4):
        kernels = ["sigmoid(gamma=2,coef0=-1)"]
    kernel = chance.choice(kernels)
    has_defaults = command in SUPERVISED + SCALED_BY_SPREADS
    if has_defaults and form.holds != "matrix" and chance.flip(0.2):
        kernel = None
    mix.open_lengths = kernel in OPEN_KERNELS
    if kernel is None:
        mix.wide_feature = has_defaults and chance.flip()
        return

    has_groups = form.holds == "table" or (mix.link and command in SUPERVISED)
    if has_groups and mix.form_name != "sparse libsvm" and chance.flip(0.3):
        if mix.has("--neighbors"):  # groups must multiply the whole kernel
            kernel = f"({kernel})*same(cols=[site])"
        else:
            kernel += chance.pick("*same(cols=[site])", "+0.4*same(cols=[site])")
    has_ids = form.named and form.words and (mix.has("--id") or mix.link == "id")
    if has_ids and not mix.has("--neighbors") and chance.flip(0.3):
        by = ",by=parent" if form.holds == "table" and chance.flip(0.4) else ""
        kernel += f"+0.6*precomputed(file=further.txt{by})"
    mix.options["--kernel"] = kernel


def draw_search(chance, mix):
    options = mix.options
    if chance.flip(0.22):
        options |= {"--optimize": True, "--tune-steps": chance.pick(6, 12)}
        chance.maybe(options, "--tune-rows", 20, share=0.3)
    if (mix.form.holds == "table" or mix.link) and chance.flip(0.25):
        options["--fold-column"] = ("fold",)
    else:
        chance.maybe(options, "--folds", 3, 4, share=0.35)
    folds = mix.has("--fold-column", "--folds")
    chance.maybe(options, "--cv-out", "cv.csv", share=0.8 if folds else 0.2)
    if mix.has("--holdout", "--folds"):
        chance.maybe(options, "--split", "rows", "rows", "groups", share=0.4)


def draw_penalty(chance, mix):
    values = [0.05, 0.3, 2, 0.05, 0.3, "0.03,0.3,3", "auto"]
    if mix.has("--optimize"):
        values.append("fixed(0.2)")
    chance.maybe(mix.options, "--lambda", *values, share=0.7)


def draw_linear_solver(chance, mix, solvers=("auto", "cholesky", "mixed", "cg", "cg")):
    options = mix.options
    if mix.chooses_penalty or mix.tunes_kernel:  # single precision may not resolve a tuned penalty
        solvers = [solver for solver in solvers if solver != "mixed"]
    chance.maybe(options, "--solver", *solvers, share=0.6)
    if options.get("--solver") == "cg":
        kernel = mix.kernel.removeprefix("1*")
        distances = mix.is_dense and not kernel.startswith(tuple(DOT_PRODUCTS))
        kinds = ["auto", "low-rank", "blocks", "rows"] if distances else ["auto", "low-rank"]
        chance.maybe(options, "--preconditioner", *kinds, share=0.7)
    if options.get("--solver") in ("cg", "mixed"):
        # A long chosen length with a large amplitude leaves fewer digits to reach.
        estimates_both = mix.command == "gp" and mix.open_lengths
        chance.maybe(options, "--tolerance", 1e-8 if estimates_both else 1e-10)
        chance.maybe(options, "--max-iterations", 4000, share=0.3)


def draw_krr(chance, mix):
    draw_penalty(chance, mix)
    chance.maybe(mix.options, chance.pick("--intercept", "--no-intercept"))
    if not mix.classes:
        mix.target_scale = chance.pick(1, 1, 1, 1e-60, 1e60)
    if chance.flip(0.25):
        mix.options.update({"--centers": chance.pick(8, 12, 100), "--tolerance": 1e-9})
        chance.maybe(mix.options, "--solver", "cholesky", "cg")
        if mix.has("--cv-out") and not mix.has("--fold-column"):
            mix.options.setdefault("--folds", 3)
    else:
        draw_linear_solver(chance, mix)


def draw_posterior(chance, mix, options, new_rows):
    """The further outputs of a Gaussian process, in its fit or in `predict`."""
    if mix.has("--exact-mean") or not mix.has("--neighbors"):
        chance.maybe(options, "--terms")
    if mix.has("--neighbors", "--mean-only") or "--mean-only" in options:
        return
    if new_rows and mix.form.holds == "matrix":
        return
    chance.maybe(options, "--samples", 2, 60, share=0.4)
    if len(mix.targets) == 1 or not (mix.gaps or mix.separates):
        chance.maybe(options, "--covariance", "covariance.csv", "covariance.npy")


def draw_gp(chance, mix):
    options = mix.options
    has_columns = mix.form.holds == "table" or mix.link
    chance.maybe(options, "--noise", 0.1, 0.3, "fixed(0.2)", share=0.7)
    if has_columns:
        chance.maybe(options, chance.pick("--noise-column", "--noise-std-column"), ("noise",))
    if mix.has("--neighbors"):
        chance.maybe(options, "--exact-mean")
    if mix.has("--kernel") and chance.flip():
        options["--kernel"] = with_amplitudes(mix.kernel)
    is_fixed = "fixed(2)*" in mix.kernel
    if not mix.has("--optimize") and not is_fixed:
        chance.maybe(options, "--fit-amplitude", share=0.2)
    if len(mix.targets) > 1 and mix.tunes:
        chance.maybe(options, chance.pick("--separate", "--shared"), share=0.7)
    frees_amplitudes = mix.has("--optimize", "--fit-amplitude") and not is_fixed
    if not mix.has_noise and (frees_amplitudes or not has_number(mix.kernel)):
        mix.target_scale = chance.pick(1, 1, 1e-60, 1e6, 1e60)

    if has_columns and mix.form_name != "sparse libsvm" and chance.flip(0.35):
        options["--trend"] = ("t",)
        if mix.has("--one-hot") and chance.flip():
            options["--trend"] = ("t", "colour")
            mix.features = ("a", "b", "c")
    else:
        chance.maybe(options, "--mean", "average", "average", "zero", "constant", share=0.7)
    if not mix.has("--cv-out", "--folds", "--fold-column"):
        chance.maybe(options, "--mean-only", share=0.3)
    if mix.has("--exact-mean") or (mix.has("--mean-only") and not mix.has("--neighbors")):
        draw_linear_solver(chance, mix)
    draw_posterior(chance, mix, options, new_rows=mix.has("--test"))


def draw_machine(chance, mix):
    options, command = mix.options, mix.command
    options["--tolerance"] = 1e-9
    chance.maybe(options, "--max-iterations", 1000000, share=0.3)
    if command in ("svc", "svr"):
        chance.maybe(options, "--cost", 0.5, 3, "fixed(2)", share=0.7)
    if command == "svc":
        first = "low" if mix.form.words else "-1"
        chance.maybe(options, "--class-weight", "balanced", f"{first}=2.5")
        chance.maybe(options, "--probability")
    elif command == "svr":
        chance.maybe(options, "--epsilon", 0, 0.1, 0.25, share=0.6)
    elif command == "quantile":
        chance.maybe(options, "--tau", 0.17, 0.83)
        draw_penalty(chance, mix)
    else:
        chance.maybe(options, "--nu", 0.13, 0.37)


def draw_loss(chance, mix):
    draw_penalty(chance, mix)
    if mix.command == "logistic" and mix.classes > 2:
        chance.maybe(mix.options, "--solver", "auto", "cg")
        chance.maybe(mix.options, "--tolerance", 1e-10)
    else:
        draw_linear_solver(chance, mix)
    if mix.command == "huber":
        one_each = ["0.5,0.2"] * 2 if len(mix.targets) > 1 else []
        chance.maybe(mix.options, "--delta", 0.2, 0.5, *one_each, share=0.7)
    if mix.command == "fisher":
        chance.maybe(mix.options, "--components", 1)


def draw_kde(chance, mix):
    one_each = "0.5,1.1,0.7,0.6,0.8" if mix.has("--one-hot") else "0.5,1.1,0.7"
    chance.maybe(mix.options, "--bandwidth", 0.4, 0.9, "scott", one_each, one_each, share=0.7)


def draw_decomposition(chance, mix):
    options, command = mix.options, mix.command
    if command == "eigen":
        options["--components"] = chance.pick(1, 2, 3)
        chance.maybe(options, "--eigenfunctions")
        chance.maybe(options, "--sign-by-values")
    elif command == "kpca":
        chance.maybe(options, "--components", 1, 3)
        chance.maybe(options, "--nonzero")
    elif command == "spectral":
        chance.maybe(options, "--clusters", 3, 4, share=0.7)
        chance.maybe(options, "--components", 4, 5)
    chance.maybe(options, "--solver", "auto", "dense", "krylov", "krylov", share=0.7)
    if mix.joins_neighbors:
        chance.maybe(options, "--solver", "lobpcg")
    if options.get("--solver") in ("krylov", "lobpcg"):
        chance.maybe(options, "--tolerance", 1e-10)
        chance.maybe(options, "--max-iterations", 500)


def draw_method(chance, mix):
    command = mix.command
    if command in SUPERVISED:
        draw_search(chance, mix)
    if command == "krr":
        draw_krr(chance, mix)
    elif command == "gp":
        draw_gp(chance, mix)
    elif command in ("svc", "svr", "quantile", "oneclass"):
        draw_machine(chance, mix)
    elif command in ("logistic", "huber", "fisher"):
        draw_loss(chance, mix)
    elif command == "kde":
        draw_kde(chance, mix)
    elif command != "gram":
        draw_decomposition(chance, mix)
    if mix.nests:
        chance.maybe(mix.options, "--tune-once")
    if mix.nests and mix.has("--optimize") and mix.options.get("--solver") == "cg":
        mix.options["--tune-steps"] = 3  # loops within loops, which are slow on shared cores
