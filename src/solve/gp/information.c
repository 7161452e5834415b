#include "solve/gp/information.h"

#include "core/collective.h"
#include "core/random.h"
#include "kernel/summands.h"
#include "operator/basis.h"
#include "operator/gram.h"

#include <math.h>
#include <string.h>

enum { TARGET_BLOCK = 32, PROBES = 2 };

static const double DIFFERENCE_STEP = 1e-5;

/* A part of K lies within the mean if projecting a vector off the mean leaves so little of its
 * image. */
static const double ABSORBED = 1e-11;

struct information_job {
    const struct likelihood_problem *problem;
    const struct process *process;
    context *ctx;
    int64_t rows, width;
    double *in;  /* `width` solutions; then a random vector, and the same off the mean */
    double *out; /* their images */
};

static bool apply_kernel(const struct information_job *job, const struct kernel *kernel,
                         int64_t columns, double *out) {
    const struct dataset *data = job->problem->observations->rows;
    struct linear_operator *gram =
        gram_create(job->problem->grid, kernel, &data->layout, &data->points);
    bool ok = gram && operator_apply(gram, CHECKING, columns, job->in, out);
    gram_release(&gram);
    for (int64_t j = 0; ok && j < columns; j++)
        for (int64_t i = 0; i < job->rows; i++)
            out[i + j * job->rows] *= job->process->system.scale[i];
    return ok;
}

/* The images start as zeros, and stay so for a part that lies within the mean. */
static bool apply_part(const struct information_job *job, struct node *part, double *images) {
    struct kernel view = kernel_view(job->problem->kernel, part);
    int64_t size = job->rows * job->width;
    double norms[PROBES];
    if (!apply_kernel(job, &view, job->width + PROBES, job->out))
        return false;
    column_norms(job->ctx, job->rows, PROBES, job->out + size, norms);
    if (norms[1] > ABSORBED * norms[0])
        memcpy(images, job->out, (size_t)size * sizeof *images);
    return true;
}

const struct kernel *kernel_with_step(struct pool *pool, const struct kernel *kernel,
                                      const double *parameter, double step) {
    int64_t count = kernel_tunables(kernel, NULL);
    struct kernel *copy = kernel_copy(pool, kernel);
    double **originals = NEW(pool, count, double *);
    double **copies = NEW(pool, count, double *);
    if (!copy || !originals || !copies)
        return NULL;
    kernel_tunables(kernel, originals);
    kernel_tunables(copy, copies);
    for (int64_t p = 0; p < count; p++)
        if (originals[p] == parameter)
            *copies[p] = *parameter * exp(step);
    kernel_refresh(copy);
    return copy;
}

static bool apply_with_step(const struct information_job *job, const double *parameter, double step,
                            double *out) {
    struct pool pool = {.ctx = job->ctx};
    const struct kernel *moved = kernel_with_step(&pool, job->problem->kernel, parameter, step);
    bool ok = agree(job->ctx) && apply_kernel(job, moved, job->width, out);
    pool_release(&pool);
    return ok;
}

/* Only a few digits of the information count, so a central difference will do. */
static bool apply_difference(const struct information_job *job, const double *parameter,
                             double *images) {
    bool ok = apply_with_step(job, parameter, DIFFERENCE_STEP, images) &&
              apply_with_step(job, parameter, -DIFFERENCE_STEP, job->out);
    for (int64_t i = 0; ok && i < job->rows * job->width; i++)
        images[i] = (images[i] - job->out[i]) / (2 * DIFFERENCE_STEP);
    return ok;
}

/* dA alpha for each parameter, and then for the noise. */
static bool find_images(const struct information_job *job, struct node **parts,
                        const double *weights, double *images, double *fits) {
    const struct likelihood_problem *problem = job->problem;
    int64_t size = job->rows * job->width;
    bool ok = true;
    for (int64_t p = 0; ok && p < problem->count; p++) {
        if (parts[p])
            ok = apply_part(job, parts[p], images + p * size);
        else
            ok = apply_difference(job, problem->parameters[p], images + p * size);
    }
    if (!ok)
        return false;
    for (int64_t at = 0; at < size; at++) {
        double weight = weights[at % job->rows];
        if (weight > 0)
            images[problem->count * size + at] = problem->noise / weight * job->in[at];
    }
    for (int64_t p = 0; p <= problem->count; p++)
        if (p == problem->count || parts[p])
            fits[p] += accurate_total(job->ctx, size, job->in, images + p * size) / 2;
    return true;
}

/* P v = A^-1 (v - H b), where b = R^-1 U^T v is the generalised least-squares fit. This leaves
 * v - H b. `along` is room for b. */
static void subtract_mean(const struct information_job *job, int64_t columns, double *vectors,
                          double *along) {
    const struct process *process = job->process;
    int64_t q = process->system.basis_count;
    inner_products(job->ctx, job->rows, q, process->solved_basis, columns, vectors, along);
    for (int64_t c = 0; c < columns; c++)
        for (int64_t k = 0; k < q; k++) {
            double b = 0;
            for (int64_t j = k; j < q; j++)
                b += process->inverse_r[k + j * q] * along[j + c * q];
            along[k + c * q] = b;
        }
    dense_multiply("NN", job->rows, columns, q, -1, process->system.basis, job->rows, along, q, 1,
                   vectors, job->rows);
}

static bool add_block(const struct information_job *job, struct pool *pool, struct node **parts,
                      const double *weights, double *information, double *fits) {
    const struct process *process = job->process;
    int64_t order = job->problem->count + 1;
    int64_t q = process->system.basis_count;
    int64_t size = job->rows * job->width;
    double *images = NEW(pool, size * order, double);
    double *along = NEW(pool, q * job->width * order, double);
    double *products = NEW(pool, order * order, double);
    if (!agree(job->ctx) || !find_images(job, parts, weights, images, fits))
        return false;
    if (q > 0)
        subtract_mean(job, job->width * order, images, along);
    if (!process->factor.type->solve(&process->factor, "N", job->width * order, images))
        return false;
    inner_products(job->ctx, size, order, images, order, images, products);
    for (int64_t i = 0; i < order * order; i++)
        information[i] += products[i] / 2;
    return true;
}

static bool make_probes(struct pool *pool, const struct process *process, double *probes) {
    const struct layout *layout = process->factor.layout;
    struct basis basis;
    if (!basis_create(pool, layout->count, process->system.basis_count, process->system.basis,
                      &basis))
        return false;
    uint64_t stream = random_stream(0, "probe");
    for (int64_t i = 0; i < layout->count; i++) {
        probes[i] = process->system.scale[i] * random_normal(stream, layout->first + i);
        probes[i + layout->count] = probes[i];
    }
    basis_project(&basis, 2, 1, probes + layout->count, NULL);
    return true;
}

bool information_add(const struct likelihood_problem *problem, const struct process *process,
                     const double *weights, int64_t columns, const double *alpha,
                     double *information, double *fits) {
    struct pool pool = {.ctx = process->pool.ctx};
    int64_t rows = process->factor.layout->count;
    int64_t room = rows * (min64(columns, TARGET_BLOCK) + PROBES);
    struct information_job job = {.problem = problem,
                                  .process = process,
                                  .ctx = pool.ctx,
                                  .rows = rows,
                                  .in = NEW(&pool, room, double),
                                  .out = NEW(&pool, room, double)};
    double *probes = NEW(&pool, rows * PROBES, double);
    struct node **parts = NEW(&pool, problem->count, struct node *);
    if (parts)
        for (int64_t p = 0; p < problem->count; p++)
            parts[p] = kernel_part_with(&pool, problem->kernel, problem->parameters[p]);
    bool ok = agree(pool.ctx) && make_probes(&pool, process, probes);
    for (int64_t first = 0; ok && first < columns; first += TARGET_BLOCK) {
        struct pool scratch = {.ctx = pool.ctx};
        job.width = min64(TARGET_BLOCK, columns - first);
        memcpy(job.in, alpha + first * rows, (size_t)(rows * job.width) * sizeof(double));
        memcpy(job.in + rows * job.width, probes, (size_t)(rows * PROBES) * sizeof(double));
        ok = add_block(&job, &scratch, parts, weights, information, fits);
        pool_release(&scratch);
    }
    pool_release(&pool);
    return ok;
}

void information_temper(int64_t order, const double *fits, const double *gradient,
                        double *information) {
    for (int64_t p = 0; p < order; p++) {
        double trace = fits[p] - gradient[p];
        if (!(fits[p] > 0 && trace > 0))
            continue;
        double root = sqrt(fmin(fmax(trace / fits[p], 1e-8), 1e8));
        for (int64_t k = 0; k < order; k++) {
            information[p + k * order] *= root;
            information[k + p * order] *= root;
        }
    }
}
