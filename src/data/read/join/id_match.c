#include "data/read/join/id_match.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/ids.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Room for any whole number that label_value() takes. */
enum { NUMBER_SIZE = 24 };

/* Writes the plain spelling of `length` bytes, and returns its end. */
static char *write_plainly(const char *id, size_t length, char *out) {
    while (length > 0 && isblank((unsigned char)id[length - 1]))
        length--;
    while (length > 0 && isblank((unsigned char)*id)) {
        id++;
        length--;
    }
    bool digits = strspn(id, "0123456789") >= length;
    while (digits && length > 1 && *id == '0') {
        id++;
        length--;
    }
    for (size_t i = 0; i < length; i++)
        out[i] = (char)name_folded_byte(id, i);
    out[length] = '\0';
    double value = 0;
    if (!digits && label_value(out, true, &value) && value == floor(value))
        return out + snprintf(out, NUMBER_SIZE, "%lld", (long long)value);
    return out + length;
}

/* Each part between colons is spelt on its own, so that FID:IID is too. */
static bool append_plainly(struct buffer *plain, const char *id) {
    while (true) {
        size_t length = strcspn(id, ":");
        char *out = buffer_room(plain, length + NUMBER_SIZE);
        if (!out)
            return false;
        char *end = write_plainly(id, length, out);
        *end = id[length];
        plain->size += (size_t)(end - out) + 1;
        if (id[length] != ':')
            return true;
        id += length + 1;
    }
}

/* NULL on failure. */
static const char *const *spell_plainly(struct pool *pool, int64_t count, const char *const *ids) {
    struct buffer plain = {.ctx = pool->ctx};
    bool ok = true;
    for (int64_t i = 0; ok && i < count; i++)
        ok = append_plainly(&plain, ids[i]);
    char *text = NEW(pool, (int64_t)plain.size, char);
    const char **spelt = NEW(pool, count, const char *);
    ok = ok && text && spelt;
    if (ok && count > 0) {
        memcpy(text, plain.data, plain.size);
        texts_unpack(text, count, spelt);
    }
    buffer_release(&plain);
    return ok ? spelt : NULL;
}

bool id_match_create(struct pool *pool, const struct id_list *known, const struct id_list *sought,
                     bool plainly, struct id_match *match) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    int64_t count = sought->layout->count;
    *match = (struct id_match){.known = known,
                               .sought = sought,
                               .known_ids = id_list_compared(known, sought),
                               .sought_ids = id_list_compared(sought, known),
                               .rows = NEW(pool, count, int64_t),
                               .firsts = NEW(pool, known->layout->count, int64_t)};
    if (plainly) {
        match->known_ids = spell_plainly(pool, known->layout->count, match->known_ids);
        match->sought_ids = spell_plainly(pool, count, match->sought_ids);
    }
    struct id_index index;
    bool ok = agree(ctx) &&
              id_index_create(&scratch, known->layout, match->known_ids, match->firsts, &index) &&
              id_index_find(&index, count, match->sought_ids, match->rows, &match->found_rows);
    for (int64_t i = 0; ok && i < count; i++)
        match->found += match->rows[i] >= 0;
    match->found = count_across(ctx, match->found);
    pool_release(&scratch);
    return ok;
}

/* Two global entries, of which a message speaks. */
struct entry_pair {
    int64_t entry, other;
};

static const struct entry_pair NO_FAULT = {.entry = INT64_MAX, .other = INT64_MAX};

static struct entry_pair first_fault(context *ctx, struct entry_pair own) {
    int64_t entry = first_across(ctx, own.entry);
    int64_t other = first_across(ctx, own.entry == entry ? own.other : INT64_MAX);
    return (struct entry_pair){.entry = entry, .other = other};
}

static bool check_spelling(struct pool *pool, const struct id_match *match, const char *cure) {
    context *ctx = pool->ctx;
    const struct layout *layout = match->sought->layout;
    struct id_match plain;
    if (match->found == layout->total)
        return true;
    if (!id_match_create(pool, match->known, match->sought, true, &plain))
        return false;
    struct entry_pair fault = NO_FAULT;
    for (int64_t i = layout->count - 1; i >= 0; i--)
        if (match->rows[i] < 0 && plain.rows[i] >= 0)
            fault = (struct entry_pair){.entry = layout->first + i, .other = plain.rows[i]};
    fault = first_fault(ctx, fault);
    if (fault.entry == INT64_MAX)
        return true;
    struct id_place sought = id_list_locate(ctx, match->sought, match->sought_ids, fault.entry);
    struct id_place known = id_list_locate(ctx, match->known, match->known_ids, fault.other);
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s, %s %lld: the id '%s' is spelt '%s' in %s; spell the ids alike%s",
                match->sought->file, sought.unit, sought.number, sought.id.text, known.id.text,
                match->known->file, cure);
}

/* An id may repeat among the known ones as long as nothing has to choose between its rows. */
static bool check_repeats(struct pool *pool, const struct id_match *match, const char *cure) {
    context *ctx = pool->ctx;
    const struct layout *layout = match->known->layout;
    bool repeats = false;
    for (int64_t i = 0; i < layout->count; i++)
        repeats = repeats || (match->firsts[i] >= 0 && match->firsts[i] < layout->first + i);
    struct id_match reverse;
    if (!any_across(ctx, repeats))
        return true;
    if (!id_match_create(pool, match->sought, match->known, false, &reverse))
        return false;
    struct entry_pair fault = NO_FAULT;
    for (int64_t i = layout->count - 1; i >= 0; i--)
        if (reverse.rows[i] >= 0 && match->firsts[i] < layout->first + i)
            fault = (struct entry_pair){.entry = layout->first + i, .other = match->firsts[i]};
    fault = first_fault(ctx, fault);
    if (fault.entry == INT64_MAX)
        return true;
    struct id_place first = id_list_locate(ctx, match->known, match->known_ids, fault.other);
    struct id_place second = id_list_locate(ctx, match->known, match->known_ids, fault.entry);
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s, %ss %lld and %lld: both have the id '%s', so %s could mean either; make the "
                "ids distinct%s",
                match->known->file, first.unit, first.number, second.number, first.id.text,
                match->sought->file, cure);
}

/* Where only the sought ids have families, two people with one IID would pass for one. */
static bool check_families(struct pool *pool, const struct id_match *match, const char *cure) {
    context *ctx = pool->ctx;
    const struct id_list *sought = match->sought;
    if (!sought->full_ids || match->known->full_ids)
        return true;
    struct id_list individuals = *sought;
    individuals.full_ids = NULL;
    struct id_match by_individual;
    struct id_match by_both;
    if (!id_match_create(pool, sought, &individuals, false, &by_individual) ||
        !id_match_create(pool, sought, sought, false, &by_both))
        return false;
    struct entry_pair fault = NO_FAULT;
    for (int64_t i = sought->layout->count - 1; i >= 0; i--)
        if (match->rows[i] >= 0 && by_both.rows[i] > by_individual.rows[i])
            fault = (struct entry_pair){.entry = sought->layout->first + i,
                                        .other = by_individual.rows[i]};
    fault = first_fault(ctx, fault);
    if (fault.entry == INT64_MAX)
        return true;
    struct id_place first = id_list_locate(ctx, sought, sought->full_ids, fault.other);
    struct id_place second = id_list_locate(ctx, sought, sought->full_ids, fault.entry);
    return fail(ctx, MERCER_ERROR_INPUT,
                "%s, %ss %lld and %lld: '%s' and '%s' are two people with one IID, and %s has no "
                "families to tell them apart; give both files FID and IID, or distinct IIDs%s",
                sought->file, first.unit, first.number, second.number, first.id.text,
                second.id.text, match->known->file, cure);
}

bool id_match_check(context *ctx, const struct id_match *match, const char *cure) {
    struct pool pool = {.ctx = ctx};
    bool ok = check_spelling(&pool, match, cure) && check_repeats(&pool, match, cure) &&
              check_families(&pool, match, cure);
    pool_release(&pool);
    return ok;
}
