#include "api/agreement.h"

#include "core/text/text.h"

#include <string.h>

/* FNV-1a, over the text and its end. */
static uint64_t hash_text(uint64_t hash, const char *text) {
    size_t length = strlen(text);
    for (size_t i = 0; i <= length; i++)
        hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static bool same_everywhere(context *ctx, uint64_t own) {
    uint64_t extremes[] = {own, ~own};
    MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_UINT64_T, MPI_BOR, ctx->comm);
    return extremes[0] == ~extremes[1];
}

/* Nodes may differ in their cores and in the size of their memory. */
static uint64_t hash_value(uint64_t hash, const struct option_value *value) {
    const char *name = value->option->name;
    if (list_contains("threads|quiet", '|', name))
        return hash;
    hash = hash_text(hash, value->given ? name : "");
    if (strcmp(name, "memory") == 0)
        return hash;
    /* Numbers as numbers, so that 0.01 is 1e-2. */
    for (int64_t i = 0; i < value->count; i++)
        hash = hash_text(hash + value->fixed, show_number(value->numbers[i]).text);
    if (value->text && value->count == 0)
        hash = hash_text(hash, value->text);
    return hash;
}

static bool refuse(context *ctx, const char *what, const char *name) {
    return fail(ctx, MERCER_ERROR_USAGE,
                "the ranks differ in %s%s; give all of them the same, apart from their rows", what,
                name);
}

bool options_agree(const options *opts) {
    context *ctx = opts->pool.ctx;
    if (ctx->ranks == 1)
        return true;
    uint64_t command = hash_text(1, opts->command);
    uint64_t all = command + (opts->loss != NULL);
    for (int64_t i = 0; i < opts->count; i++)
        all = hash_value(all, &opts->values[i]);
    if (same_everywhere(ctx, all))
        return true;
    if (!same_everywhere(ctx, command))
        return refuse(ctx, "the command", "");
    for (int64_t i = 0; i < opts->count; i++)
        if (!same_everywhere(ctx, hash_value(1, &opts->values[i])))
            return refuse(ctx, "--", opts->values[i].option->name);
    return refuse(ctx, "the loss", "");
}

bool texts_agree(context *ctx, int64_t count, const char *const *texts, const char *what) {
    uint64_t hash = 1;
    for (int64_t i = 0; i < count; i++)
        hash = hash_text(hash, texts[i]);
    return same_everywhere(ctx, hash) || refuse(ctx, what, "");
}
