/* A kernel for each target. They are one expression, whose parameters are swapped in. */
#include "methods/gp/separate.h"
#include "core/report.h"

#include <math.h>

static int64_t list_numbers(struct node *node, double **addresses, int64_t count) {
    if (node->left)
        return list_numbers(node->right, addresses, list_numbers(node->left, addresses, count));
    if (addresses && node->kind == NODE_NUMBER)
        addresses[count] = &node->number.value;
    return count + (node->kind == NODE_NUMBER);
}

/* Every value that the kernel's text spells out. `addresses` may be NULL to count them. */
static int64_t list_values(struct kernel *kernel, double **addresses) {
    int64_t count = list_numbers(kernel->root, addresses, 0);
    for (struct term *term = kernel->terms; term < kernel->terms + kernel->term_count; term++)
        for (int64_t k = 0; k < term->length_count + SLOT_COUNT; k++) {
            struct parameter *parameter =
                k < SLOT_COUNT ? &term->slots[k] : &term->lengths[k - SLOT_COUNT];
            if (k < SLOT_COUNT && !parameter->given)
                continue;
            if (addresses)
                addresses[count] = &parameter->value;
            count++;
        }
    return count;
}

static double *values_of(const struct gp *gp, int64_t group) {
    return gp->values + (group == GP_BASE ? gp->group_count : group) * gp->value_count;
}

void gp_keep_kernel(const model *m, int64_t group) {
    const struct gp *gp = m->cache;
    for (int64_t k = 0; k < gp->value_count; k++)
        values_of(gp, group)[k] = *gp->addresses[k];
}

bool gp_separate(model *m) {
    struct gp *gp = m->cache;
    gp->separate = true;
    gp->value_count = list_values(&m->kernel, NULL);
    gp->addresses = NEW(&m->pool, gp->value_count, double *);
    gp->values = NEW(&m->pool, (gp->group_count + 1) * gp->value_count, double);
    if (!gp->addresses || !gp->values)
        return false;
    list_values(&m->kernel, gp->addresses);
    gp_keep_kernel(m, GP_BASE);
    return true;
}

void gp_select(model *m, int64_t group) {
    const struct gp *gp = m->cache;
    bool changed = false;
    for (int64_t k = 0; k < gp->value_count; k++) {
        changed = changed || *gp->addresses[k] != values_of(gp, group)[k];
        *gp->addresses[k] = values_of(gp, group)[k];
    }
    if (changed)
        model_refresh_kernel(m);
}

void gp_record_kernels(model *m) {
    const struct gp *gp = m->cache;
    struct pool pool = {.ctx = m->ctx};
    json_t *kernels = json_array();
    json_t *scales = json_array();
    for (int64_t g = 0; g < gp->group_count; g++) {
        gp_select(m, g);
        const char *text = kernel_text(&m->kernel, &pool, true);
        json_array_append_new(kernels, json_from_text(text ? text : ""));
        json_array_append_new(scales, json_real(gp->groups[g].scale));
        pool_release(&pool);
    }
    gp_select(m, GP_BASE);
    json_object_set(m->settings, "kernels", kernels);
    report_set(m->ctx, "kernels", kernels);
    if (!gp->own_kernels)
        json_object_set(m->settings, "scales", scales);
    json_decref(scales);
}

static bool read_kernel(model *m, int64_t group, const char *text) {
    const struct gp *gp = m->cache;
    struct kernel kernel = {0};
    bool parsed = text && kernel_parse(m->ctx, text, &kernel);
    if (!parsed && m->ctx->status != MERCER_ERROR_RESOURCE)
        clear_error(m->ctx);
    bool ok = model_require(m, parsed && kernel.term_count == m->kernel.term_count &&
                                   list_values(&kernel, NULL) == gp->value_count);
    for (int64_t k = 0; ok && k < kernel.term_count; k++) /* as a turn from the model's angle */
        kernel.terms[k].slots[SLOT_ANGLE].value =
            exp(remainder(kernel.terms[k].written_angle - m->kernel.terms[k].written_angle, 180) *
                (M_PI / 180));
    double **addresses = ok ? NEW(&kernel.pool, gp->value_count, double *) : NULL;
    if (addresses)
        list_values(&kernel, addresses);
    for (int64_t k = 0; addresses && k < gp->value_count; k++)
        values_of(gp, group)[k] = *addresses[k];
    kernel_release(&kernel);
    return addresses != NULL;
}

bool gp_read_kernels(model *m) {
    struct gp *gp = m->cache;
    const json_t *kernels = json_object_get(m->settings, "kernels");
    const json_t *noises = json_object_get(m->settings, "noise");
    const json_t *scales = json_object_get(m->settings, "scales");
    gp->own_kernels = !scales;
    bool ok = model_require(m, gp->group_count == m->width) && gp_separate(m);
    for (int64_t g = 0; ok && g < gp->group_count; g++) {
        struct gp_group *group = &gp->groups[g];
        bool whole =
            gp->group_of[g] == g &&
            json_to_number(json_array_get(noises, (size_t)g), &group->noise) && group->noise >= 0 &&
            (!scales || (json_to_number(json_array_get(scales, (size_t)g), &group->scale) &&
                         group->scale >= 0));
        ok = model_require(m, whole) &&
             read_kernel(m, g, json_string_value(json_array_get(kernels, (size_t)g)));
    }
    return ok;
}
