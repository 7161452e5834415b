#include "data/read/roles/counters.h"

#include "core/collective.h"
#include "data/read/encode.h"

#include <math.h>

/* Fewer rows may count up by chance, or in an example that was typed by hand. */
enum { FEWEST_ROWS = 10, FEWEST_ROWS_OF_AN_ID = 3 };

/* Maxima, and so they merge across ranks. */
struct number_range {
    double highest, negated_lowest;
};

/* What shows whether a column numbers the rows. */
struct counter_evidence {
    struct number_range values;
    struct number_range less_row, plus_row; /* each value with its row's number */
    double ruled_out;                       /* 1 after a fraction or a date */
};

static void widen(struct number_range *range, double value) {
    if (value > range->highest)
        range->highest = value;
    if (-value > range->negated_lowest)
        range->negated_lowest = -value;
}

static double width_of(struct number_range range) {
    return range.highest + range.negated_lowest;
}

static bool is_name_of_time(const char *name) {
    static const char *const words[] = {
        "t",     "time", "timestamp", "timestep", "date",    "datetime", "period",  "epoch", "year",
        "years", "yr",   "quarter",   "month",    "months",  "week",     "weeks",   "day",   "days",
        "doy",   "hour", "hours",     "minute",   "minutes", "second",   "seconds", "age",   NULL};
    return name && name_has_word(name, words);
}

/* "index" counts only as a whole name, since there are price indices. */
static bool is_name_of_id(const char *name) {
    static const char *const words[] = {"id", "rowid", "objectid", "unnamed", NULL};
    return name && (name_has_word(name, words) || names_alike(name, "index"));
}

static const char *name_of(const struct input *input, int64_t column) {
    return input->header.names ? input->header.names[column] : NULL;
}

static bool has_several_features(const struct schema *schema) {
    int64_t count = 0;
    for (int64_t i = 0; i < schema->columns->count; i++)
        count += column_is_default_feature(&schema->columns->items[i]);
    return count > 1;
}

/* The columns of numbers that have their role without the user's word. */
static struct picks find_candidates(struct pool *pool, const options *opts,
                                    const struct schema *schema, const struct input *input) {
    struct picks candidates = {.columns = NEW(pool, input->header.count, int64_t)};
    bool features = has_several_features(schema);
    bool targets = !option_given(opts, "target") && !input->chunks.sparse;
    if (!candidates.columns)
        return candidates;
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct field *field = &input->fields[i];
        const struct column *column = field->column;
        if (field->text || column->named || column->listed || column->unused)
            continue;
        bool by_default =
            (features && column->role == ROLE_FEATURE) || (targets && column->role == ROLE_TARGET);
        if (by_default && !is_name_of_time(name_of(input, i)))
            candidates.columns[candidates.count++] = i;
    }
    return candidates;
}

/* How far the values stray from counting the rows, up or down. */
static double drift_of(const struct counter_evidence *evidence) {
    return fmin(width_of(evidence->less_row), width_of(evidence->plus_row));
}

/* One row in twenty may have been deleted. */
static bool may_count_rows(const struct counter_evidence *evidence, int64_t rows) {
    return 20 * drift_of(evidence) <= (double)rows;
}

static void add_value(struct counter_evidence *evidence, double value, int64_t row) {
    if (isnan(value))
        return;
    widen(&evidence->values, value);
    widen(&evidence->less_row, value - (double)row);
    widen(&evidence->plus_row, value + (double)row);
    if (value != floor(value))
        evidence->ruled_out = 1;
}

/* A column leaves the list `open` once it is cleared, which a fraction does at once. */
static void gather_evidence(struct input *input, const struct layout *layout, struct picks open,
                            const bool *named_id, struct counter_evidence *evidence) {
    struct cursor cursor = {.input = input};
    for (int64_t row = 0; row < input->chunks.rows; row++) {
        if (open.count == 0)
            return;
        cursor_advance(&cursor);
        int64_t kept = 0;
        for (int64_t k = 0; k < open.count; k++) {
            int64_t i = open.columns[k];
            add_value(&evidence[i], cursor.numbers[input->fields[i].slot], layout->first + row);
            if (evidence[i].ruled_out == 0 &&
                (named_id[i] || may_count_rows(&evidence[i], layout->total)))
                open.columns[kept++] = i;
        }
        open.count = kept;
    }
}

/* FID, IID, PAT or MAT. */
static bool holds_plink_ids(const struct input *input, int64_t column) {
    const char *name = name_of(input, column);
    if (!name)
        return column < input->plink.ids;
    return column < input->plink.first_trait && !names_alike(name, "SEX");
}

/* Ids that were shuffled or filtered span at least as many whole numbers as there are rows. */
static const char *find_problem(const struct counter_evidence *evidence, bool named_id,
                                bool of_plink, int64_t rows) {
    double span = width_of(evidence->values) + 1;
    if (evidence->ruled_out != 0)
        return NULL;
    if (of_plink && span > 1)
        return "holds ids in PLINK's tables";
    double deleted = fmax(span - (double)rows, 0);
    bool counts = may_count_rows(evidence, rows) && drift_of(evidence) <= deleted;
    double fewest = named_id ? FEWEST_ROWS_OF_AN_ID : FEWEST_ROWS;
    if (counts && span >= fewest)
        return "counts the rows";
    if (named_id && rows >= FEWEST_ROWS_OF_AN_ID && span >= (double)rows)
        return "looks like an id, by its name and its whole numbers";
    return NULL;
}

static bool refuse_counter(const options *opts, const struct input *input, int64_t column,
                           const char *problem) {
    const struct field *field = &input->fields[column];
    const char *option = input->chunks.sparse ? "drop" : "id";
    const char *role = "a feature";
    const char *otherwise = "if it is one, list all the features with --features";
    if (field->column->role == ROLE_TARGET) {
        role = "a target";
        otherwise = "name the target with --target";
    }
    return fail(input->pool.ctx, MERCER_ERROR_INPUT,
                "%s: %s %s, but would be %s; %s --%s %s, or %s", input->header.file,
                show_field(input, field).text, problem, role,
                option_given(opts, option) ? "add to" : "give", option,
                header_option(&input->header, column).text, otherwise);
}

bool counters_check(const options *opts, const struct schema *schema, struct input *input,
                    const struct layout *layout) {
    if (!input->path) /* whoever hands over a table in memory has said what its features are */
        return true;
    struct pool pool = {.ctx = input->pool.ctx};
    int64_t width = input->header.count;
    struct picks candidates = find_candidates(&pool, opts, schema, input);
    struct counter_evidence *evidence = NEW(&pool, width, struct counter_evidence);
    bool *named_id = NEW(&pool, width, bool);
    bool ok = agree(pool.ctx);
    if (ok) {
        struct number_range empty = {.highest = -INFINITY, .negated_lowest = -INFINITY};
        for (int64_t i = 0; i < width; i++) {
            named_id[i] = is_name_of_id(name_of(input, i)) || holds_plink_ids(input, i);
            evidence[i] = (struct counter_evidence){.values = empty,
                                                    .less_row = empty,
                                                    .plus_row = empty,
                                                    .ruled_out = input->fields[i].date_line > 0};
        }
        gather_evidence(input, layout, candidates, named_id, evidence);
        max_across(pool.ctx, (double *)evidence,
                   width * (int64_t)(sizeof *evidence / sizeof(double)));
    }
    for (int64_t i = 0; ok && i < width; i++) {
        const char *problem =
            find_problem(&evidence[i], named_id[i], holds_plink_ids(input, i), layout->total);
        if (problem)
            ok = refuse_counter(opts, input, i, problem);
    }
    pool_release(&pool);
    return ok;
}
