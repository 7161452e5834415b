#include "select/tuning.h"

#include "core/report.h"

enum { OWN_PARAMETERS = 8, NAMED_BOUNDS = 4, GUESSED_EVALUATIONS = 50 };

bool tuning_create(model *m, const struct selection *selection, struct tuning *tuning) {
    *tuning = (struct tuning){.pool = {.ctx = m->ctx}, .m = m, .steps = selection->tune_steps};
    tuning->parameters =
        NEW(&tuning->pool, kernel_tunables(&m->kernel, NULL) + OWN_PARAMETERS, struct tunable);
    return agree(m->ctx);
}

struct tunable *tuning_add(struct tuning *tuning, const char *name, double *value) {
    struct tunable *added = &tuning->parameters[tuning->count++];
    *added = (struct tunable){.value = value, .name = name, .length = -1, .slot = SLOT_COUNT};
    return added;
}

static void locate(const struct kernel *kernel, struct tunable *p) {
    for (const struct term *term = kernel->terms;
         !p->term && term < kernel->terms + kernel->term_count; term++) {
        for (int64_t k = 0; k < term->length_count; k++)
            p->length = p->value == &term->lengths[k].value ? k : p->length;
        for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
            p->slot = p->value == &term->slots[slot].value ? slot : p->slot;
        p->term = p->length >= 0 || p->slot < SLOT_COUNT ? term : NULL;
    }
}

static const char *name_in_term(struct tuning *tuning, const struct tunable *p) {
    const struct term *term = p->term;
    if (p->length < 0 || !term->ard)
        return pool_format(&tuning->pool, "%s of %s", p->length < 0 ? slot_names[p->slot] : "l",
                           term->family->name);
    const char **names = tuning->m->schema.feature_names;
    if (names && term->embedding != EMBED_SPHERE && term->embedding != EMBED_ROTATED)
        return pool_format(&tuning->pool, "l of %s for %s", term->family->name,
                           names[term->features ? term->features[p->length] : p->length]);
    return pool_format(&tuning->pool, "length %lld of %s", (long long)p->length + 1,
                       term->family->name);
}

void tuning_add_kernel(struct tuning *tuning) {
    struct kernel *kernel = &tuning->m->kernel;
    double **values = NEW(&tuning->pool, kernel_tunables(kernel, NULL), double *);
    int64_t count = values ? kernel_tunables(kernel, values) : 0;
    for (int64_t k = 0; k < count; k++) {
        struct tunable *p = tuning_add(tuning, "an amplitude", values[k]);
        locate(kernel, p);
        p->name = p->term ? name_in_term(tuning, p) : p->name;
        if (p->length >= 0)
            p->at_upper = "the target hardly varies along it; drop what does not matter";
        if (p->slot == SLOT_NU)
            p->at_upper = "the target is as smooth as rbf, which is the same kernel and faster";
    }
}

struct refreshed {
    struct kernel *kernel;
    search_objective *objective;
    void *state;
};

static bool refresh_and_evaluate(void *state, double *value, double *gradient) {
    const struct refreshed *inner = state;
    kernel_refresh(inner->kernel);
    return inner->objective(inner->state, value, gradient);
}

bool tuning_search(struct tuning *tuning, struct search search, int64_t steps,
                   struct search_result *result) {
    struct refreshed inner = {&tuning->m->kernel, search.objective, search.state};
    tuning->steps = tuning->steps ? tuning->steps : steps;
    search.objective = refresh_and_evaluate;
    search.state = &inner;
    search.count = tuning->count;
    search.parameters = tuning->parameters;
    search.max_evaluations = tuning->steps - tuning->evaluations;
    search.replayable = true;
    bool ok = search_minimise(tuning->pool.ctx, &search, result);
    tuning->evaluations += result->evaluations;
    report_integer(tuning->pool.ctx, "evaluations", tuning->evaluations);
    kernel_refresh(inner.kernel);
    return ok;
}

/* A length per feature is there to find the features that do not matter. */
static bool marks_irrelevant_feature(const struct tunable *p) {
    return p->on_bound > 0 && p->length >= 0 && p->term->ard;
}

void tuning_remark_on_bounds(const struct tuning *tuning, int64_t count, struct remarks *remarks) {
    int64_t found = 0;
    for (const struct tunable *p = tuning->parameters; p < tuning->parameters + count; p++) {
        const char *meaning = p->on_bound > 0 ? p->at_upper : p->at_lower;
        if (p->on_bound && !marks_irrelevant_feature(p) && found++ < NAMED_BOUNDS)
            remark_warning(remarks, "%s ended on its %s bound, %.3g: %s", p->name,
                           p->on_bound > 0 ? "upper" : "lower", *p->value,
                           meaning
                               ? meaning
                               : "start it elsewhere, write it fixed(V), or simplify the kernel");
    }
    if (found > NAMED_BOUNDS)
        remark_warning(remarks, "%lld more parameters ended on a bound",
                       (long long)found - NAMED_BOUNDS);
}

void tuning_warn_of_bounds(const struct tuning *tuning, int64_t count) {
    struct remarks plain = {.ctx = tuning->pool.ctx};
    tuning_remark_on_bounds(tuning, count, &plain);
}

struct estimate tuning_estimate(const struct selection *selection, struct estimate evaluation) {
    evaluation.work =
        work_times((double)(selection->tune_steps ? selection->tune_steps : GUESSED_EVALUATIONS),
                   evaluation.work);
    evaluation.saved = 0;
    evaluation.assumes = selection->tune_steps ? "all of --tune-steps" : "50 evaluations";
    return evaluation;
}
