#include "methods/gp/kernels.h"

#include "core/report.h"

#include <math.h>

/* A walk over every value that a kernel's text spells out. It counts them, and may copy them. */
struct value_walk {
    int64_t count;
    double *to;         /* out of the kernel */
    const double *from; /* into it */
};

static void visit(struct value_walk *walk, struct parameter *parameter) {
    if (walk->to)
        walk->to[walk->count] = parameter->value;
    if (walk->from)
        parameter->value = walk->from[walk->count];
    walk->count++;
}

static void visit_numbers(struct value_walk *walk, struct node *node) {
    if (!node)
        return;
    if (node->kind == NODE_NUMBER)
        visit(walk, &node->number);
    visit_numbers(walk, node->left);
    visit_numbers(walk, node->right);
}

static int64_t visit_values(const struct kernel *kernel, struct value_walk walk) {
    visit_numbers(&walk, kernel->root);
    for (struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++) {
        for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
            if (term->slots[slot].given)
                visit(&walk, &term->slots[slot]);
        for (int64_t k = 0; k < term->length_count; k++)
            visit(&walk, &term->lengths[k]);
    }
    return walk.count;
}

static int64_t count_values(const struct kernel *kernel) {
    return visit_values(kernel, (struct value_walk){0});
}

static double *values_of(const model *m, int64_t group) {
    const struct gp *gp = m->cache;
    return gp->values + group * gp->value_count;
}

bool gp_allocate_kernels(model *m) {
    struct gp *gp = m->cache;
    gp->value_count = count_values(&m->kernel);
    gp->values = NEW(&m->pool, gp->group_count * gp->value_count, double);
    return gp->values != NULL;
}

void gp_keep_kernel(const model *m, int64_t group, const struct kernel *kernel) {
    visit_values(kernel, (struct value_walk){.to = values_of(m, group)});
}

const struct kernel *gp_kernel(struct pool *pool, const model *m, int64_t group) {
    const struct gp *gp = m->cache;
    if (!gp->separate)
        return &m->kernel;
    struct kernel *kernel = kernel_copy(pool, &m->kernel);
    if (!kernel)
        return NULL;
    visit_values(kernel, (struct value_walk){.from = values_of(m, group)});
    kernel_refresh(kernel);
    return kernel;
}

struct prepared_points *gp_centres(struct pool *pool, model *m, const struct kernel *kernel) {
    const struct gp *gp = m->cache;
    if (!kernel)
        return NULL;
    if (!gp->separate)
        return model_centers(m);
    return prepare_points(pool, kernel, &m->centers);
}

void gp_adopt_kernel(model *m, int64_t group) {
    visit_values(&m->kernel, (struct value_walk){.from = values_of(m, group)});
    model_refresh_kernel(m);
}

static json_t *text_of_kernel(const model *m, int64_t group) {
    struct pool pool = {.ctx = m->ctx};
    const struct kernel *kernel = gp_kernel(&pool, m, group);
    const char *text = NULL;
    if (kernel)
        text = kernel_text(kernel, &pool, true);
    json_t *json = json_from_text(text ? text : "");
    pool_release(&pool);
    return json;
}

void gp_record_kernels(model *m) {
    const struct gp *gp = m->cache;
    json_t *kernels = json_array();
    json_t *scales = json_array();
    for (int64_t g = 0; g < gp->group_count; g++) {
        json_array_append_new(kernels, text_of_kernel(m, g));
        json_array_append_new(scales, json_real(gp->groups[g].scale));
    }
    json_object_set(m->settings, "kernels", kernels);
    report_set(m->ctx, "kernels", kernels);
    if (!gp->own_kernels)
        json_object_set(m->settings, "scales", scales);
    json_decref(scales);
}

/* A group's angles are kept as turns from the model's. */
static void turn_angles(const struct kernel *base, struct kernel *kernel) {
    for (int64_t k = 0; k < kernel->term_count; k++) {
        struct term *term = &kernel->terms[k];
        double degrees = remainder(term->written_angle - base->terms[k].written_angle, 180);
        term->slots[SLOT_ANGLE].value = exp(degrees * (M_PI / 180));
    }
}

static bool read_kernel(model *m, int64_t group, const char *text) {
    const struct gp *gp = m->cache;
    struct kernel kernel = {0};
    bool parsed = text && kernel_parse(m->ctx, text, &kernel);
    if (!parsed && m->ctx->status != MERCER_ERROR_RESOURCE)
        clear_error(m->ctx);
    bool ok = model_require(m, parsed && kernel.term_count == m->kernel.term_count &&
                                   count_values(&kernel) == gp->value_count);
    if (ok) {
        turn_angles(&m->kernel, &kernel);
        gp_keep_kernel(m, group, &kernel);
    }
    kernel_release(&kernel);
    return ok;
}

static bool read_variance(const json_t *list, int64_t group, double *variance) {
    return json_to_number(json_array_get(list, (size_t)group), variance) && *variance >= 0;
}

bool gp_read_kernels(model *m) {
    struct gp *gp = m->cache;
    const json_t *kernels = json_object_get(m->settings, "kernels");
    const json_t *noises = json_object_get(m->settings, "noise");
    const json_t *scales = json_object_get(m->settings, "scales");
    gp->separate = true;
    gp->own_kernels = !scales;
    bool ok = model_require(m, gp->group_count == m->width) && gp_allocate_kernels(m);
    for (int64_t g = 0; ok && g < gp->group_count; g++) {
        bool whole = gp->group_of[g] == g && read_variance(noises, g, &gp->groups[g].noise);
        if (whole && scales)
            whole = read_variance(scales, g, &gp->groups[g].scale);
        ok = model_require(m, whole) &&
             read_kernel(m, g, json_string_value(json_array_get(kernels, (size_t)g)));
    }
    return ok;
}
