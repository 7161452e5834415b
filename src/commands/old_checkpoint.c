/* A saved run lists only the options that it was given. The migration writes the old defaults into
 * that list, and collects those that the present run lacks, to name them in a refusal. */
#include "commands/old_checkpoint.h"

#include "core/report.h"
#include "core/text/shell.h"
#include "core/text/text.h"
#include "kernel/summands.h"
#include "methods/gp/settings.h"
#include "methods/prepare/defaults.h"
#include "methods/spectral/edges.h"

#include <string.h>

struct migration {
    const struct method *method;
    const struct fit *fit;
    json_t *saved;       /* the options of the saved run, */
    const json_t *given; /* and of this one */
    struct pool pool;
    const char *lacking; /* words of a command line; NULL after a failure */
};

static bool may_standardize(const struct migration *m) {
    const model *fitted = m->fit->model;
    return fitted->schema.kind->named_columns &&
           defaults_may_standardize(m->method, m->fit->opts, &fitted->kernel);
}

static bool has_intercept(const struct migration *m) {
    return m->method->has_free_constant(m->fit->opts);
}

static bool separates_targets(const struct migration *m) {
    struct gp_settings settings = gp_fit_settings(m->fit->opts, &m->fit->model->kernel);
    return gp_separates(&settings, m->fit->rows->target_count);
}

/* What leaving an option out meant. An option that was given at that value was not saved. */
static const struct old_default {
    const char *commands; /* NULL for all */
    const char *option;
    const char *word; /* "" for a flag, and NULL for a number */
    double number;
    const char *unless;                         /* an option that took its place */
    bool (*differs)(const struct migration *m); /* from today's default; NULL for always */
} old_defaults[] = {
    {.option = "no-standardize", .word = "", .unless = "standardize", .differs = may_standardize},
    {"krr", "no-intercept", .word = "", .unless = "intercept", .differs = has_intercept},
    {"gp", "mean", .word = "average", .unless = "trend"},
    {"gp", "shared", .word = "", .unless = "separate", .differs = separates_targets},
    {"svc,svr", "cost", .number = 1},
    {"svr", "epsilon", .number = 0.1, .unless = "optimize"},
    {"svr,oneclass", "tolerance", .number = 0.001},
    {"logistic,huber,quantile,fisher", "lambda", .number = 1},
    {"huber", "delta", .number = 1},
    {"oneclass", "nu", .number = 0.5}};

static bool was_saved(const struct migration *m, const char *option) {
    return option && json_object_get(m->saved, option) != NULL;
}

/* Saves the value, which it steals, and notes the option if this run does not have it so. */
static void require(struct migration *m, const char *option, json_t *value, const char *text) {
    bool lacks = !json_equal(value, json_object_get(m->given, option));
    if (lacks && m->lacking && text)
        m->lacking =
            pool_format(&m->pool, "%s --%s%s%s", m->lacking, option, *text ? " " : "", text);
    json_object_set_new(m->saved, option, value);
}

static void write_old_default(struct migration *m, const struct old_default *old) {
    const options *opts = m->fit->opts;
    if (old->commands && !list_contains(old->commands, ',', opts->command))
        return;
    if (was_saved(m, old->option) || was_saved(m, old->unless))
        return;
    if (old->unless && option_given(opts, old->unless))
        return; /* this run differs by that option, and is refused for it */
    if (old->differs && !old->differs(m) && !option_given(opts, old->option))
        return;
    if (old->word)
        require(m, old->option, json_string(old->word), old->word);
    else
        require(m, old->option, json_pack("{s:[f], s:b}", "numbers", old->number, "fixed", false),
                show_number(old->number).text);
}

static bool has_fixed_number(const struct node *node) {
    if (node->left)
        return has_fixed_number(node->left) || has_fixed_number(node->right);
    return node->kind == NODE_NUMBER && node->number.fixed;
}

/* The first free number among the factors of the whole, or NULL. */
static const struct node *find_free_factor(const struct node *node) {
    if (node->kind == NODE_PRODUCT) {
        const struct node *first = find_free_factor(node->left);
        return first ? first : find_free_factor(node->right);
    }
    bool is_free = node->kind == NODE_NUMBER && !node->number.fixed && node->number.value > 0;
    return is_free ? node : NULL;
}

static void fix_other_numbers(struct node *node, const struct node *spared) {
    if (node->left) {
        fix_other_numbers(node->left, spared);
        fix_other_numbers(node->right, spared);
    } else if (node->kind == NODE_NUMBER && node != spared) {
        node->number.fixed = true;
    }
}

static void add_amplitude(struct kernel *kernel, bool fixed) {
    if (kernel_add_amplitude(kernel, 1))
        kernel->root->left->number.fixed = fixed;
}

/* Writes out which amplitudes `gp` used to estimate. Returns whether the kernel had to change. */
static bool write_old_amplitudes(struct migration *m, struct kernel *kernel) {
    bool tuned = was_saved(m, "optimize");
    bool had_noise =
        was_saved(m, "noise") || was_saved(m, "noise-column") || was_saved(m, "noise-std-column");
    bool has_bare_terms = node_count_bare_terms(kernel->root) > 0;

    /* Beside a noise option, it took the kernel as written. */
    if (had_noise && !tuned && !was_saved(m, "fit-amplitude")) {
        if (has_bare_terms)
            add_amplitude(kernel, false);
        return has_bare_terms;
    }

    /* Otherwise it estimated one amplitude for the whole, as it still does for a single term. It
     * added none to a kernel with a fixed() number. */
    if (has_bare_terms && kernel->root->kind != NODE_SUM)
        return false;
    bool fixed = has_fixed_number(kernel->root);
    if (tuned) { /* the written numbers moved too */
        if (has_bare_terms)
            add_amplitude(kernel, fixed);
        return has_bare_terms;
    }
    const struct node *factor = find_free_factor(kernel->root);
    fix_other_numbers(kernel->root, factor);
    require(m, "fit-amplitude", json_string(""), "");
    if (!factor)
        add_amplitude(kernel, fixed);
    return true;
}

static bool searches_length(const struct migration *m, const struct kernel *kernel) {
    return m->method->pilot_problem && kernel_has_open_length(kernel);
}

/* Binding gives a length that was left out its old value. This run may spell the kernel in any way
 * that comes to the same. */
static void require_kernel(struct migration *m, struct kernel *old, const char *text) {
    const struct kernel *kernel = &m->fit->model->kernel;
    bool changed = strcmp(m->fit->opts->command, "gp") == 0 && write_old_amplitudes(m, old);
    const char *exact = kernel_text(old, &m->pool, true);
    const char *present = kernel_text(kernel, &m->pool, true);
    if (!exact || !present)
        return;
    const struct dataset *rows = m->fit->rows;
    bool is_replaced =
        strcmp(m->fit->opts->command, "spectral") == 0 &&
        neighbors_wanted(m->fit->opts, kernel, rows->points.kind, rows->layout.total);
    if (strcmp(exact, present) == 0 && !is_replaced && !searches_length(m, kernel)) {
        json_object_del(m->saved, "kernel");
        json_object_set(m->saved, "kernel", json_object_get(m->given, "kernel"));
        return;
    }
    if (changed || searches_length(m, old))
        text = exact;
    require(m, "kernel", json_from_text(text), shell_quote(&m->pool, text));
}

static bool write_old_kernel(struct migration *m) {
    const struct fit *fit = m->fit;
    const struct schema *schema = &fit->model->schema;
    const char *text = json_string_value(json_object_get(m->saved, "kernel"));
    if (!text)
        text = "rbf(l=median)";
    struct kernel old;
    kernel_parse(fit->ctx, text, &old);
    old.matrix = fit->model->kernel.matrix;
    bool ok = agree(fit->ctx);

    /* The matrices and groups of another kernel have not been read. */
    bool can_bind = old.lookup_count == schema->lookup_count &&
                    kernel_is_precomputed(&old) == kernel_is_precomputed(&fit->model->kernel);
    if (ok && can_bind && kernel_bind(&old, schema, &fit->rows->layout, &fit->rows->points))
        require_kernel(m, &old, text);
    kernel_release(&old);
    return agree(fit->ctx);
}

/* --optimize was named "tune". The effect of --missing-code shows in the rows' checksum. */
static void rename_options(json_t *saved) {
    json_object_del(saved, "missing-code");
    json_t *tune = json_object_get(saved, "tune");
    if (!tune)
        return;
    json_object_set(saved, "optimize", tune);
    json_object_del(saved, "tune");
}

/* A search is known by its start, which may be another today. Its log begins with the start that it
 * had, and goes on from that. */
static void forget_starts(const json_t *stages) {
    for (size_t i = 0; i < json_array_size(stages); i++) {
        json_t *entry = json_array_get(stages, i);
        const char *kind = json_string_value(json_object_get(entry, "kind"));
        if (kind && strcmp(kind, "search") == 0)
            json_object_del(entry, "figures");
    }
}

static void refuse(const struct migration *m, const struct store *store) {
    const char *words = m->lacking;
    if (strlen(words) > MESSAGE_SIZE / 2) {
        warning(m->fit->ctx, "the options of the saved fit are:%s", words);
        words = " those above";
    }
    fail(m->fit->ctx, MERCER_ERROR_USAGE,
         "the checkpoint in %s is from a release before 2.0.0, which had other defaults. To start "
         "afresh, delete %s. To resume, give these options, in place of any of the same name:%s",
         store->directory, store->manifest_path, words);
}

bool old_checkpoint_migrate(const struct method *method, const struct fit *fit, const json_t *given,
                            const struct store *store) {
    json_t *run = json_object_get(store->manifest, "run");
    struct migration m = {.method = method,
                          .fit = fit,
                          .saved = json_object_get(run, "options"),
                          .given = given,
                          .pool = {.ctx = fit->ctx},
                          .lacking = ""};
    rename_options(m.saved);
    forget_starts(store->stages);
    bool ok = write_old_kernel(&m);
    for (int64_t k = 0; ok && k < COUNT_OF(old_defaults); k++)
        write_old_default(&m, &old_defaults[k]);
    if (ok && m.lacking && *m.lacking)
        refuse(&m, store);
    pool_release(&m.pool);
    return agree(fit->ctx);
}
