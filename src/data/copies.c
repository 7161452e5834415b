#include "data/copies.h"

#include "core/collective.h"
#include "core/random.h"
#include "data/ids.h"

#include <math.h>
#include <string.h>

static uint64_t add_number(uint64_t hash, double value) {
    value = isnan(value) ? NAN : value + 0; /* -0 is 0 */
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32U);
}

static uint64_t add_cell(uint64_t hash, const struct cursor *cursor, const struct field *field) {
    if (field->text)
        return random_bits(random_stream(hash, cursor->texts[field->slot]), 0);
    return add_number(hash, cursor->numbers[field->slot]);
}

/* What a file's rows are hashed from. Plain features are most of any table, and so lie apart. */
struct hashed_fields {
    struct cursor cursor;
    struct picks plain_slots, others;
};

static struct hashed_fields plan_fields(struct pool *pool, struct input *input) {
    struct hashed_fields plan = {.cursor = {.input = input}};
    plan.plain_slots.columns = NEW(pool, input->header.count, int64_t);
    plan.others.columns = NEW(pool, input->header.count, int64_t);
    if (!plan.plain_slots.columns || !plan.others.columns)
        return plan;
    for (int64_t j = 0; j < input->header.count; j++) {
        const struct field *field = &input->fields[j];
        if (!field->column || field->slot < 0 || field->column->unused)
            continue;
        if (field->column->role == ROLE_FEATURE && !field->text)
            plan.plain_slots.columns[plan.plain_slots.count++] = field->slot;
        else
            plan.others.columns[plan.others.count++] = j;
    }
    return plan;
}

static void add_row(const struct hashed_fields *plan, struct fingerprint *print) {
    const struct cursor *cursor = &plan->cursor;
    const struct input *input = cursor->input;
    for (int64_t k = 0; k < plan->plain_slots.count; k++)
        print->point = add_number(print->point, cursor->numbers[plan->plain_slots.columns[k]]);
    for (int64_t k = 0; k < plan->others.count; k++) {
        const struct field *field = &input->fields[plan->others.columns[k]];
        const struct column *column = field->column;
        if (column->role == ROLE_TARGET)
            print->row = add_cell(print->row, cursor, field);
        else if (column->role == ROLE_FOLD)
            print->fold = add_cell(print->fold, cursor, field);
        else if (column_makes_features(column) || column->role == ROLE_TREND)
            print->point = add_cell(print->point, cursor, field);
    }
    if (input->spread > 0)
        return;
    for (int64_t k = 0; k < cursor->entry_count; k++) {
        print->point = add_number(print->point, (double)cursor->entries[k].index);
        print->point = add_number(print->point, cursor->entries[k].value);
    }
}

/* The records of one row are adjacent, and all take one fingerprint. */
static void unite_records(struct dataset *data) {
    int64_t first = 0;
    while (first < data->layout.count) {
        int64_t end = first;
        uint64_t sum = 0;
        while (end < data->layout.count && data->origin[end] == data->origin[first])
            sum += data->fingerprints[end++].row;
        if (end > first + 1)
            for (int64_t i = first; i < end; i++) {
                data->fingerprints[i].point = sum;
                data->fingerprints[i].row = sum;
            }
        first = end;
    }
}

bool copies_take_fingerprints(struct binding *binding, const double *twins, struct dataset *data) {
    const struct schema *schema = binding->schema;
    int64_t count = data->layout.count;
    struct pool pool = {.ctx = data->pool.ctx};
    struct hashed_fields plans[] = {plan_fields(&pool, &binding->inputs[FILE_DATA]),
                                    plan_fields(&pool, &binding->inputs[FILE_TARGETS])};
    data->fingerprints = NEW(&data->pool, count, struct fingerprint);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < count; i++) {
        struct fingerprint print = {.point = 1, .row = 1, .fold = 1};
        for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
            if (binding->inputs[file].header.count == 0 || (twins && file == FILE_DATA))
                continue;
            cursor_advance(&plans[file].cursor);
            add_row(&plans[file], &print);
        }
        for (int64_t k = 0; k < schema->lookup_count; k++) {
            const struct lookup *lookup = &schema->lookups[k];
            double code = binding->codes[i + k * count];
            if (lookup->path)
                code = lookup->twins[(int64_t)code];
            print.point = add_number(print.point, code);
        }
        if (twins)
            print.point = add_number(print.point, twins[data->origin[i]]);
        print.row = random_bits(print.point, (int64_t)print.row);
        data->fingerprints[i] = print;
    }
    pool_release(&pool);
    if (ok)
        unite_records(data);
    return ok;
}

/* A hash as an id: seven bits to a character, none of which is NUL. */
enum { ID_LENGTH = 9 };

enum likeness { SAME_POINT, SAME_ROW, SAME_FOLD };

/* The first global row that is alike, which may be the row itself. */
static bool find_firsts(const struct dataset *data, const bool *among, enum likeness likeness,
                        int64_t *firsts) {
    const struct layout *layout = &data->layout;
    struct pool pool = {.ctx = data->pool.ctx};
    char *texts = NEW(&pool, layout->count * (ID_LENGTH + 1), char);
    const char **ids = NEW(&pool, layout->count, const char *);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < layout->count; i++) {
        char *id = texts + i * (ID_LENGTH + 1);
        ids[i] = id;
        if (among && !among[i])
            continue;
        const struct fingerprint *print = &data->fingerprints[i];
        uint64_t hashes[] = {
            [SAME_POINT] = print->point, [SAME_ROW] = print->row, [SAME_FOLD] = print->fold};
        for (unsigned k = 0; k < ID_LENGTH; k++)
            id[k] = (char)(0x80U | ((hashes[likeness] >> (7 * k)) & 0x7fU));
    }
    struct id_index index;
    ok = ok && id_index_create(&pool, layout, ids, firsts, &index);
    for (int64_t i = 0; ok && i < layout->count; i++)
        if (firsts[i] < 0)
            firsts[i] = layout->first + i;
    pool_release(&pool);
    return ok;
}

/* Replaces each row's value by the sum over the rows with the same entry in `firsts`. */
static bool sum_over_groups(struct pool *pool, const struct layout *layout, const int64_t *firsts,
                            double *values) {
    double *sums = NEW(pool, layout->count, double);
    struct route route;
    return agree(pool->ctx) && route_create(pool, layout, layout->count, firsts, &route) &&
           route_add_back(&route, 1, values, sums) && route_fetch_columns(&route, 1, sums, values);
}

/* `leaders` comes in as each row's first identical row. */
static bool widen_to_points(const struct dataset *data, const bool *among, int64_t *leaders) {
    const struct layout *layout = &data->layout;
    struct pool pool = {.ctx = data->pool.ctx};
    double *repeats = NEW(&pool, layout->count, double);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < layout->count; i++)
        repeats[i] = leaders[i] != layout->first + i;
    ok = ok && find_firsts(data, among, SAME_POINT, leaders) &&
         sum_over_groups(&pool, layout, leaders, repeats);
    for (int64_t i = 0; ok && i < layout->count; i++)
        if (repeats[i] == 0)
            leaders[i] = layout->first + i;
    pool_release(&pool);
    return ok;
}

bool copies_find_leaders(const struct dataset *data, const bool *among, int64_t *leaders) {
    const struct layout *layout = &data->layout;
    for (int64_t i = 0; i < layout->count; i++)
        leaders[i] = layout->first + i;
    if (!data->fingerprints)
        return true;
    if (!find_firsts(data, among, SAME_ROW, leaders))
        return false;
    bool repeated = false;
    for (int64_t i = 0; i < layout->count; i++)
        repeated = repeated || leaders[i] != layout->first + i;
    if (!any_across(data->pool.ctx, repeated))
        return true;
    return widen_to_points(data, among, leaders);
}

/* Counts the rows whose point also has a row of another target. */
static bool count_sharing_rows(const struct dataset *data, const int64_t *first_identical,
                               int64_t *total) {
    const struct layout *layout = &data->layout;
    struct pool pool = {.ctx = data->pool.ctx};
    int64_t *first_at_point = NEW(&pool, layout->count, int64_t);
    double *others = NEW(&pool, layout->count, double);
    bool ok = agree(pool.ctx) && find_firsts(data, NULL, SAME_POINT, first_at_point);
    for (int64_t i = 0; ok && i < layout->count; i++)
        others[i] = first_identical[i] != first_at_point[i];
    ok = ok && sum_over_groups(&pool, layout, first_at_point, others);
    int64_t count = 0;
    for (int64_t i = 0; ok && i < layout->count; i++)
        count += others[i] > 0;
    if (ok)
        *total = count_across(pool.ctx, count);
    pool_release(&pool);
    return ok;
}

/* Where a quarter of the rows share their point with a row of another target, the features are
 * discrete, and rows are identical by chance. */
static bool are_identical_by_chance(int64_t sharing_rows, int64_t rows) {
    return 4 * sharing_rows >= rows;
}

bool copies_mark_originals(const struct dataset *data, bool *originals, int64_t *total) {
    const struct layout *layout = &data->layout;
    *total = layout->total;
    for (int64_t i = 0; i < layout->count; i++)
        originals[i] = true;
    if (!data->fingerprints)
        return true;
    struct pool pool = {.ctx = data->pool.ctx};
    int64_t *firsts = NEW(&pool, layout->count, int64_t);
    int64_t *first_origins = NEW(&pool, layout->count, int64_t);
    int64_t sharing = 0;
    struct route route;
    bool ok = agree(pool.ctx) && find_firsts(data, NULL, SAME_ROW, firsts) &&
              count_sharing_rows(data, firsts, &sharing) &&
              route_create(&pool, layout, layout->count, firsts, &route) &&
              route_fetch(&route, sizeof *data->origin, data->origin, first_origins);
    if (ok && !are_identical_by_chance(sharing, layout->total)) {
        int64_t count = 0;
        for (int64_t i = 0; i < layout->count; i++) {
            originals[i] = data->origin[i] == first_origins[i];
            count += originals[i];
        }
        *total = count_across(pool.ctx, count);
    }
    pool_release(&pool);
    return ok;
}

bool copies_find_fold_leaders(const struct dataset *data, const bool *among, int64_t *leaders) {
    return find_firsts(data, among, SAME_FOLD, leaders);
}
