#include "methods/advice.h"

#include "core/memory/memory.h"
#include "core/text/text.h"
#include "data/standardize.h"

#include <stdio.h>
#include <string.h>

#define SAY(...) (void)snprintf(text, MESSAGE_SIZE, __VA_ARGS__)

/* The reasons that have no figures. */
static const char *const fixed_words[REASON_COUNT] = {
    [REASON_NEGATIVE_SPECTRUM] = ("the kernel has a negative eigenvalue that the noise does not "
                                  "make up for; see 'mercer psd', and use a larger --noise"),
    [REASON_NO_NEARNESS] = ("this preconditioner needs dense features and a kernel that falls "
                            "with distance, such as matern; leave --preconditioner out"),
    [REASON_CENTERS_INDEFINITE] = ("--centers needs a Mercer kernel, and this one has negative "
                                   "eigenvalues on the centres; see 'mercer psd'"),
    [REASON_CENTERS_PRECONDITIONER] =
        "the preconditioner is not positive definite; use a larger --lambda",
    [REASON_NEWTON_OVERFLOWS] =
        "a Newton step overflows; rescale the data, or use a larger --lambda",
    [REASON_NEWTON_STATIONARY] =
        ("the kernel has negative eigenvalues on these rows, so the loss has no minimum; use a "
         "Mercer kernel such as rbf, and see 'mercer psd'"),
    [REASON_SOFTMAX_SINGULAR] =
        "the softmax's Newton system is singular to rounding; use a larger --lambda",
    [REASON_SOFTMAX_INDEFINITE] = ("the softmax's Newton system is not positive definite; use a "
                                   "larger --lambda, and check the kernel with 'mercer psd'")};

static void explain_memory(const context *ctx, const struct reason *r, char text[MESSAGE_SIZE]) {
    static const struct {
        const char *what; /* NULL where it has figures */
        const char *cure;
    } words[] = {
        [REASON_MEMORY_POINTS] = {"laying out the points for this kernel",
                                  "raise --memory, or use more nodes or fewer features"},
        [REASON_MEMORY_STEP] = {NULL, "raise --memory, or use more nodes or fewer rows"},
        [REASON_MEMORY_JOB] = {NULL, "raise --memory, or use more nodes or fewer rows"},
        [REASON_MEMORY_TARGETS] = {"holding the targets and their coefficients",
                                   "raise --memory, or use more nodes or fewer targets"},
        [REASON_MEMORY_ITERATION] = {"solving, even without storing K,",
                                     "raise --memory, or use more nodes or fewer rows"},
        [REASON_MEMORY_FACTOR] =
            {NULL,
             "use more nodes, fewer rows (--train-rows), or --solver cg, which need not store K"},
        [REASON_MEMORY_CENTERS] = {"--centers", "use fewer centres or more nodes"},
        [REASON_MEMORY_NEIGHBORS] = {"conditioning on neighbours",
                                     "use fewer --neighbors, more nodes, or a larger --memory"},
        [REASON_MEMORY_NEWTON] = {"Newton's method",
                                  "raise --memory, or use more nodes or fewer rows"},
        [REASON_MEMORY_DENSE_EIGEN] = {
            "the dense eigensolver",
            "use more nodes or fewer rows, or --solver krylov for a few eigenpairs"}};
    static const char *const doing[PHASE_COUNT] = {
        [PHASE_NONE] = "fitting",       [PHASE_READ] = "reading the data",
        [PHASE_GRAM] = "computing K",   [PHASE_FACTOR] = "factoring",
        [PHASE_SOLVE] = "solving",      [PHASE_TUNE] = "tuning",
        [PHASE_PREDICT] = "predicting", [PHASE_CHECKPOINT] = "the checkpoint"};
    char what[96];
    if (r->code == REASON_MEMORY_FACTOR)
        snprintf(what, sizeof what, "a %s-precision Cholesky factor of %lld rows", r->solver,
                 (long long)r->count);
    else if (r->code == REASON_MEMORY_JOB)
        snprintf(what, sizeof what, "the step '%s'", r->solver);
    else if (r->code == REASON_MEMORY_STEP)
        snprintf(what, sizeof what, "%s", doing[ctx->phase]);
    else
        snprintf(what, sizeof what, "%s", words[r->code].what);
    memory_explain(ctx, r->bytes, what, words[r->code].cure, text);
}

/* Weights multiply K, so heavy ones are as bad as a small penalty. */
static void explain_breakdown(const char *penalty, const struct reason *r,
                              char text[MESSAGE_SIZE]) {
    long long line = r->lines[0];
    if (r->code == REASON_NO_MERCER_KERNEL)
        SAY("the matrix is not positive definite from line %lld on. This may be no Mercer kernel: "
            "'mercer psd' shows its smallest eigenvalue, and %s must be larger than minus that, "
            "and at least %g",
            line, penalty, r->value);
    else if (r->count > 0)
        SAY("the matrix is not positive definite in double precision, as %s is lost beside "
            "weights of about 1e%lld; scale the weights down to about 1, or use %s %g or more",
            penalty, (long long)r->count, penalty, r->value);
    else if (r->code == REASON_REPEATED_ROWS)
        SAY("the matrix is not positive definite: the rows on lines %lld and %lld are the same "
            "point to this kernel; merge repeated rows, or use %s %g",
            (long long)r->lines[1], line, penalty, r->value);
    else
        SAY("the matrix is not positive definite in double precision: the row on line %lld depends "
            "on those before it; use %s %g or more, or a shorter length if the kernel has one",
            line, penalty, r->value);
}

static void explain_linear(const char *penalty, const struct reason *r, char text[MESSAGE_SIZE]) {
    long long steps = r->iterations;
    switch (r->code) {
    case REASON_DEPENDENT_BASIS:
        if (r->count > 0)
            SAY("the constant and the columns of --trend are linearly dependent on the %lld rows "
                "in use, or nearly so; leave a column out",
                (long long)r->count);
        else
            SAY("the constant and the trend's columns are linearly dependent on these rows; leave "
                "one out");
        break;
    case REASON_REPEATED_ROWS:
    case REASON_NO_MERCER_KERNEL:
    case REASON_DEPENDENT_ROW:
        explain_breakdown(penalty, r, text);
        break;
    case REASON_INDEFINITE_SYSTEM:
        SAY("the matrix is not positive definite to the precision of %s; use a larger %s, check "
            "the kernel with 'mercer psd', or use --solver cholesky, which needs %s",
            r->solver, penalty, show_bytes(r->bytes).text);
        break;
    case REASON_WRONG_FACTOR:
        SAY("the Cholesky factor fails its check (residual %.2g); try another --block or --grid",
            r->residual);
        break;
    case REASON_LINEAR_STOPPED:
        SAY("%s stopped at a residual of %.2g after %lld iterations, short of the tolerance of %g; "
            "use a larger %s or --tolerance, more --max-iterations, or --solver cholesky, which "
            "needs %s",
            r->solver, r->residual, steps, r->tolerance, penalty, show_bytes(r->bytes).text);
        break;
    case REASON_LINEAR_STALLED:
        SAY("%s stalled at a residual of %.2g after %lld iterations, short of the tolerance of %g; "
            "use a larger %s or --tolerance, or --solver cholesky, which needs %s",
            r->solver, r->residual, steps, r->tolerance, penalty, show_bytes(r->bytes).text);
        break;
    case REASON_LINEAR_INACCURATE:
        SAY("the system is too ill-conditioned: rounding leaves a residual of %.2g, above the "
            "limit of %.2g; use %s %g or more, or accept such errors with a larger --tolerance",
            r->residual, r->tolerance, penalty, r->value);
        break;
    case REASON_CENTERS_STOPPED:
        SAY("the fit with --centers stopped at a residual of %.2g after %lld iterations, short of "
            "the tolerance of %g; use a larger --lambda or --tolerance, or fewer centres",
            r->residual, steps, r->tolerance);
        break;
    case REASON_CENTERS_DEPENDENT:
        SAY("the centres are too nearly dependent for so small a penalty, and the fit would miss "
            "its finest detail; use %s %g or more, a shorter length, or fewer centres",
            penalty, r->value);
        break;
    case REASON_EMPTY_TARGET:
        SAY("target %lld has no value on any row to fit; leave it out of --target",
            (long long)r->count);
        break;
    default:
        break;
    }
}

static void explain_optimiser(const context *ctx, const struct reason *r, char text[MESSAGE_SIZE]) {
    const struct adviser *a = &ctx->adviser;
    long long steps = r->iterations;
    switch (r->code) {
    case REASON_KERNEL_OVERFLOWS:
        SAY("the kernel overflows on these points; use %s, or smaller parameters",
            advice_scaling(ctx));
        break;
    case REASON_NEWTON_STOPPED:
        SAY("Newton's method stopped at a residual of %.2g after %lld steps, short of the "
            "tolerance of %g; use more --max-iterations, or a larger --lambda",
            r->residual, steps, r->tolerance);
        break;
    case REASON_NEWTON_STALLED:
    case REASON_NEWTON_STALLED_INDEFINITE:
        SAY("Newton's method stalled at a residual of %.2g, short of the tolerance of %g; use "
            "a larger --lambda or --tolerance%s",
            r->residual, r->tolerance,
            r->code == REASON_NEWTON_STALLED ? "" : ", and check the kernel with 'mercer psd'");
        break;
    case REASON_QP_STOPPED:
        SAY("no convergence after %lld steps: optimality is violated by %.3g, above the tolerance "
            "of %.3g; use a %s %s, a larger --tolerance or more --max-iterations",
            steps, r->residual, r->tolerance, a->stronger, a->penalty);
        break;
    case REASON_QP_ROUNDING:
        SAY("rounding errors exceed the tolerance of %.3g, with kernel values up to %.3g; use "
            "a %s %s or a larger --tolerance",
            r->tolerance, r->value, a->stronger, a->penalty);
        break;
    case REASON_QP_OVERFLOWS:
        SAY("the objective overflows; rescale the target, or use a %s %s", a->stronger, a->penalty);
        break;
    default:
        break;
    }
}

static void explain_eigen(const char *scaling, const struct reason *r, char text[MESSAGE_SIZE]) {
    switch (r->code) {
    case REASON_EIGEN_OVERFLOWS:
        SAY("the matrix to decompose overflows; try %s, or a smaller kernel", scaling);
        break;
    case REASON_LAPACK_FAILED:
        SAY("LAPACK's eigensolver did not converge; try %s", scaling);
        break;
    case REASON_KRYLOV_STOPPED:
    case REASON_KRYLOV_STALLED:
        SAY("the eigensolver did not reach the tolerance %g in %lld iterations (residual %.2g); "
            "%s --tolerance, or use --solver dense with no --max-iterations",
            r->tolerance, (long long)r->iterations, r->residual,
            r->code == REASON_KRYLOV_STOPPED ? "raise --max-iterations or"
                                             : "rounding is in the way, so raise");
        break;
    case REASON_EIGEN_INACCURATE:
        SAY("rounding leaves a residual of %.2g, above the tolerance of %g; raise --tolerance",
            r->residual, r->tolerance);
        break;
    case REASON_EIGEN_CANCELLED:
        SAY("the kernel's values differ so little that centring them leaves too few digits; use "
            "a shorter length, or %s",
            scaling);
        break;
    case REASON_EIGEN_WRONG:
        SAY("the dense eigensolver's answer fails its check (residual %.2g, orthogonality %.2g); "
            "try another --block or --grid, or --solver krylov",
            r->residual, r->value);
        break;
    case REASON_EIGEN_STAGE_FAILED:
        SAY("the dense eigensolver failed in %s with code %lld; try another --block", r->solver,
            (long long)r->count);
        break;
    case REASON_TOO_MANY_PAIRS:
        SAY("%lld eigenpairs are too many for the Krylov solver; ask for fewer, or use --solver "
            "dense with no --max-iterations",
            (long long)r->count);
        break;
    default:
        break;
    }
}

static bool names_least_penalty(enum reason_code code) {
    return code == REASON_LINEAR_INACCURATE || code == REASON_DEPENDENT_ROW ||
           code == REASON_REPEATED_ROWS || code == REASON_CENTERS_DEPENDENT;
}

/* A dot product of large features makes K large, which is as bad as a small penalty. Where only a
 * penalty above 1 would do, that is the likelier cause, and scaling the better cure. */
static bool suggests_large_kernel(const struct reason *r) {
    if (names_least_penalty(r->code))
        return r->value > 1;
    return r->code == REASON_QP_STOPPED || r->code == REASON_QP_ROUNDING ||
           r->code == REASON_NEWTON_STALLED || r->code == REASON_NEWTON_STALLED_INDEFINITE ||
           r->code == REASON_SOFTMAX_SINGULAR;
}

static void add_other_cures(const struct adviser *adviser, const struct reason *r,
                            char text[MESSAGE_SIZE]) {
    size_t used = strlen(text);
    if (adviser->searches && names_least_penalty(r->code) && r->value > 0)
        snprintf(text + used, MESSAGE_SIZE - used, ". Under --optimize, write it %s 'fixed(%g)'",
                 adviser->penalty, r->value);
    used = strlen(text);
    if (adviser->can_standardize && adviser->dot_products && suggests_large_kernel(r))
        snprintf(text + used, MESSAGE_SIZE - used,
                 ". Large features make this kernel large, which --standardize avoids");
}

/* Each part words the reasons that it knows, and leaves the rest. */
static void explain(const context *ctx, const struct reason *reason, char text[MESSAGE_SIZE]) {
    if (reason->code >= REASON_MEMORY_POINTS) {
        explain_memory(ctx, reason, text);
        return;
    }
    SAY("%s", fixed_words[reason->code] ? fixed_words[reason->code] : "");
    explain_linear(ctx->adviser.penalty, reason, text);
    explain_optimiser(ctx, reason, text);
    explain_eigen(advice_scaling(ctx), reason, text);
    add_other_cures(&ctx->adviser, reason, text);
}

const char *advice_scaling(const context *ctx) {
    return ctx->adviser.can_standardize ? "--standardize" : "rescaled input";
}

void advise_for_data(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct schema *schema = &fit->model->schema;
    bool stated =
        option_given(fit->opts, "standardize") || option_given(fit->opts, "no-standardize");
    bool chosen = standardize_range(schema).largest > 0; /* spreads are learnt only for that */
    bool can_standardize = schema->kind->named_columns && !stated && !chosen &&
                           !option_flagged(fit->opts, OPTION_REPLACES_DATA);
    bool dot_products = false;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->family->metric == METRIC_CHI2)
            can_standardize = false;
        if (term->family->metric == METRIC_DOT && term->embedding == EMBED_PLAIN)
            dot_products = true;
    }
    fit->ctx->adviser.can_standardize = can_standardize;
    fit->ctx->adviser.dot_products = dot_products;
    fit->ctx->adviser.searches = option_given(fit->opts, "optimize");
}

void advise_for(context *ctx, const struct method *method) {
    ctx->adviser =
        (struct adviser){.explain = explain, .penalty = "--lambda", .stronger = "larger"};
    if (method && method->penalty) {
        ctx->adviser.penalty = method->penalty;
        ctx->adviser.stronger = method->stronger;
    }
}
