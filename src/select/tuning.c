#include "select/tuning.h"

#include "core/report.h"

#include <stdio.h>

enum { OWN_PARAMETERS = 8, NAMED_BOUNDS = 4, GUESSED_EVALUATIONS = 50 };

bool tuning_create_for(model *m, struct kernel *kernel, const struct selection *selection,
                       struct tuning *tuning) {
    *tuning = (struct tuning){
        .pool = {.ctx = m->ctx}, .m = m, .kernel = kernel, .steps = selection->tune_steps};
    tuning->parameters =
        NEW(&tuning->pool, kernel_tunables(kernel, NULL) + OWN_PARAMETERS, struct tunable);
    return agree(m->ctx);
}

bool tuning_create(model *m, const struct selection *selection, struct tuning *tuning) {
    return tuning_create_for(m, &m->kernel, selection, tuning);
}

struct tunable *tuning_add(struct tuning *tuning, const char *name, double *value) {
    struct parameter_place place = kernel_locate(tuning->kernel, value);
    struct tunable *added = &tuning->parameters[tuning->count++];
    *added = (struct tunable){.value = value,
                              .name = name,
                              .term = place.term,
                              .length = place.length,
                              .slot = place.slot};
    if (place.parameter)
        added->bounds = place.parameter->bounds;
    return added;
}

static const char *name_in_term(struct tuning *tuning, const struct tunable *p) {
    const struct term *term = p->term;
    const char *family = term->family->name;
    if (p->length < 0)
        return pool_format(&tuning->pool, "%s of %s", slot_names[p->slot], family);
    if (!term->ard)
        return pool_format(&tuning->pool, "l of %s", family);
    const char **names = tuning->m->schema.feature_names;
    if (names && term->embedding != EMBED_SPHERE && term->embedding != EMBED_ROTATED)
        return pool_format(&tuning->pool, "l of %s for %s", family,
                           names[term_feature(term, p->length)]);
    return pool_format(&tuning->pool, "length %lld of %s", (long long)p->length + 1, family);
}

void tuning_add_kernel(struct tuning *tuning) {
    int64_t count = kernel_tunables(tuning->kernel, NULL);
    double **values = NEW(&tuning->pool, count, double *);
    if (!values)
        return;
    kernel_tunables(tuning->kernel, values);
    for (int64_t k = 0; k < count; k++) {
        struct tunable *p = tuning_add(tuning, "an amplitude", values[k]);
        if (p->term)
            p->name = name_in_term(tuning, p);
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
    struct refreshed inner = {
        .kernel = tuning->kernel, .objective = search.objective, .state = search.state};
    if (tuning->steps == 0)
        tuning->steps = steps;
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

static const char *side_of(const struct tunable *p) {
    return p->on_bound > 0 ? "upper" : "lower";
}

static void warn_of_limit(const struct tunable *p, struct remarks *remarks) {
    const char *meaning = p->on_bound > 0 ? p->at_upper : p->at_lower;
    if (!meaning)
        meaning = "start it elsewhere, write it fixed(V), or simplify the kernel";
    remark_warning(remarks, "%s ended on its %s bound, %.3g: %s", p->name, side_of(p), *p->value,
                   meaning);
}

/* Adds to the report's list, and returns the entry. An amplitude is named by its place among the
 * kernel's numbers. */
static const json_t *report_bound(const struct tuning *tuning, const struct tunable *p,
                                  const char *target) {
    context *ctx = tuning->pool.ctx;
    char amplitude[64];
    int64_t number = kernel_locate(tuning->kernel, p->value).number;
    snprintf(amplitude, sizeof amplitude, "amplitude %lld", (long long)number + 1);
    const char *name = number >= 0 ? amplitude : p->name;
    double value = *p->value;
    if (p->slot == SLOT_ANGLE)
        value = term_angle(p->term);
    json_t *entry = json_pack("{s:o, s:s, s:f}", "parameter", json_from_text(name), "bound",
                              side_of(p), "value", value);
    if (p->term)
        json_object_set_new(entry, "term", json_integer(p->term - tuning->kernel->terms + 1));
    if (target)
        json_object_set_new(entry, "target", json_from_text(target));
    if (!report_get(ctx, "on_bounds"))
        report_set(ctx, "on_bounds", json_array());
    if (json_array_append_new(report_get(ctx, "on_bounds"), entry) != 0)
        return NULL;
    return entry;
}

static void note_written_bounds(const struct tuning *tuning, int64_t count,
                                const struct remarks *remarks) {
    int64_t found = 0;
    for (const struct tunable *p = tuning->parameters; p < tuning->parameters + count; p++) {
        if (!tunable_is_on_written_bound(p))
            continue;
        const json_t *entry = report_bound(tuning, p, remarks->subject);
        found++;
        if (entry && found <= NAMED_BOUNDS)
            remark_note(remarks, "%s ended on its %s bound, %.6g",
                        json_string_value(json_object_get(entry, "parameter")), side_of(p),
                        json_real_value(json_object_get(entry, "value")));
    }
    if (found > NAMED_BOUNDS)
        remark_note(remarks, "--report has all %lld parameters that ended on their bounds",
                    (long long)found);
}

void tuning_remark_on_bounds(const struct tuning *tuning, int64_t count, struct remarks *remarks) {
    if (tuning->pool.ctx->phase == PHASE_TUNE) /* within a round, whose ending is not the fit's */
        return;
    note_written_bounds(tuning, count, remarks);
    int64_t found = 0;
    for (const struct tunable *p = tuning->parameters; p < tuning->parameters + count; p++) {
        if (!p->on_bound || tunable_is_on_written_bound(p) || marks_irrelevant_feature(p))
            continue;
        found++;
        if (found <= NAMED_BOUNDS)
            warn_of_limit(p, remarks);
    }
    if (found > NAMED_BOUNDS)
        remark_warning(remarks, "%lld more parameters ended on a bound",
                       (long long)found - NAMED_BOUNDS);
}

struct estimate tuning_estimate(const struct selection *selection, struct estimate evaluation) {
    int64_t steps = GUESSED_EVALUATIONS;
    evaluation.assumes = "50 evaluations";
    if (selection->tune_steps) {
        steps = selection->tune_steps;
        evaluation.assumes = "all of --tune-steps";
    }
    evaluation.work = work_times((double)steps, evaluation.work);
    evaluation.saved = 0;
    return evaluation;
}
