/* The public calls that load, set up, save and destroy a model. */
#include "api/model.h"

#include "api/agreement.h"
#include "api/environment.h"
#include "commands/commands.h"
#include "methods/registry.h"
#include "model/gradient.h"

#include <stdlib.h>
#include <string.h>

/* A fit's options on data speak of its own table, and the schema remembers what it must. */
static bool carries_over(const options *from, const struct option *option) {
    return strcmp(from->command, "predict") == 0 ||
           (option->group != GROUP_DATA && !(option->flags & (OPTION_INPUT | OPTION_OUTPUT)));
}

static void carry_over(const options *from, options *to) {
    for (int64_t i = 0; i < from->count; i++) {
        const struct option_value *value = &from->values[i];
        struct option_value *slot = option_find(to, value->option->name);
        if (value->given && slot && carries_over(from, value->option)) {
            *slot = (struct option_value){.option = slot->option, .given = true};
            option_parse(&to->pool, slot->option, value->text, slot);
        }
    }
}

/* Collective. Options of `predict`, with what `from` has of them, if it is not NULL. */
static options *prediction_options(context *ctx, const options *from) {
    struct option_list list = command_options("predict");
    options *opts = options_create(ctx, &list);
    if (opts && from)
        carry_over(from, opts);
    if (agree(ctx))
        return opts;
    mercer_options_destroy(opts);
    return NULL;
}

model *model_hand_over(model *m, const options *opts) {
    if (!m)
        return NULL;
    m->handle = NEW(&m->pool, 1, struct model_handle);
    const char *kernel = kernel_text(&m->kernel, &m->pool, true);
    options *kept = prediction_options(m->ctx, opts);
    if (kept && m->handle) {
        *m->handle = (struct model_handle){.opts = kept, .kernel = kernel};
        return m;
    }
    model_destroy(m);
    return NULL;
}

static mercer_status load(mercer_context *ctx, const char *name, const struct archive_image *image,
                          mercer_model **loaded) {
    *loaded = NULL;
    if (!environment_admits_thread(ctx))
        return MERCER_ERROR_USAGE;
    clear_error(ctx);
    options *opts = prediction_options(ctx, NULL);
    if (!opts)
        return ctx->status;
    struct host_threads host;
    if (environment_enter(opts, &host))
        *loaded = model_hand_over(method_load_image(opts, name, image), opts);
    mercer_options_destroy(opts);
    return environment_leave(ctx, host);
}

mercer_status mercer_model_load(mercer_context *ctx, const char *path, mercer_model **loaded) {
    if (!ctx || !path || !loaded)
        return MERCER_ERROR_USAGE;
    return load(ctx, path, NULL, loaded);
}

mercer_status mercer_model_load_buffer(mercer_context *ctx, const void *bytes, int64_t size,
                                       mercer_model **loaded) {
    if (!ctx || !bytes || size < 0 || !loaded)
        return MERCER_ERROR_USAGE;
    struct archive_image image = {.bytes = (void *)bytes, .size = (size_t)size};
    return load(ctx, "the buffer", &image, loaded);
}

mercer_status mercer_model_save(const mercer_model *m, const char *path) {
    if (!m || !path || !environment_admits_thread(m->ctx))
        return MERCER_ERROR_USAGE;
    clear_error(m->ctx);
    model_save(m, path);
    return m->ctx->status;
}

mercer_status mercer_model_save_buffer(const mercer_model *m, void **bytes, int64_t *size) {
    if (!m || !bytes || !size || !environment_admits_thread(m->ctx))
        return MERCER_ERROR_USAGE;
    clear_error(m->ctx);
    struct archive_image image = {0};
    if (!model_save_image(m, &image)) {
        free(image.bytes);
        image = (struct archive_image){0};
    }
    *bytes = image.bytes;
    *size = (int64_t)image.size;
    return m->ctx->status;
}

void mercer_buffer_destroy(void *bytes) {
    free(bytes);
}

mercer_status mercer_model_set_attachment(mercer_model *m, const char *text) {
    if (!m)
        return MERCER_ERROR_USAGE;
    clear_error(m->ctx);
    char *copy = NULL;
    if (text) {
        size_t size = strlen(text) + 1;
        copy = NEW(&m->pool, (int64_t)size, char);
        if (!copy)
            return m->ctx->status;
        memcpy(copy, text, size);
    }
    pool_free(&m->pool, m->attachment);
    m->attachment = copy;
    return MERCER_OK;
}

const char *mercer_model_attachment(const mercer_model *m) {
    if (!m)
        return NULL;
    return m->attachment;
}

static bool check_prediction_options(const model *m, const options *opts) {
    const struct option *file = option_flagged(opts, OPTION_INPUT | OPTION_OUTPUT);
    if (opts->pool.ctx != m->ctx || strcmp(opts->command, "predict") != 0)
        fail(m->ctx, MERCER_ERROR_USAGE,
             "mercer_model_set_options takes options for 'predict', of the model's context");
    else if (file)
        fail(m->ctx, MERCER_ERROR_USAGE,
             "mercer_model_set_options does not use the option '%s'; use mercer_run", file->name);
    else
        method_check_prediction(opts, m);
    return agree(m->ctx) && options_agree(opts);
}

/* Only a method with options for `predict` has outputs of its own that depend on them. */
static bool declare_outputs(model *m, const options *opts) {
    model_drop_gradient(m);
    if (method_named(m->kind->name)->prediction_options) {
        model_clear_outputs(m);
        m->kind->describe(m, opts);
    }
    return agree(m->ctx) && (!option_given(opts, "gradient") || model_add_gradient(m));
}

mercer_status mercer_model_set_options(mercer_model *m, const mercer_options *opts) {
    if (!m || !opts || !environment_admits_thread(m->ctx))
        return MERCER_ERROR_USAGE;
    context *ctx = m->ctx;
    clear_error(ctx);
    if (!check_prediction_options(m, opts))
        return ctx->status;
    options *copy = prediction_options(ctx, opts);
    if (!copy)
        return ctx->status;
    if (declare_outputs(m, copy)) {
        mercer_options_destroy(m->handle->opts);
        m->handle->opts = copy;
        return MERCER_OK;
    }
    /* The earlier options stand. */
    context refusal = *ctx;
    mercer_options_destroy(copy);
    clear_error(ctx);
    declare_outputs(m, m->handle->opts);
    adopt_error(ctx, &refusal);
    return ctx->status;
}

void mercer_model_destroy(mercer_model *m) {
    if (m)
        mercer_options_destroy(m->handle->opts);
    model_destroy(m);
}
