#include "data/read/suspects.h"

#include "core/collective.h"
#include "core/text/text.h"
#include "data/read/encode.h"

#include <math.h>
#include <stdio.h>

/* Runs of nines, and the fill values of well logs, rasters, netCDF and climate models, in ascending
 * order. Each counts with either sign, except that below 99 only the negative one does. */
// clang-format off
static const double customary[] = {
    9, 9.9, 9.99, 9.999, 99, 99.9, 99.99, 99.999, 999, 999.25, 999.9, 999.99, 999.999,
    7777, 8888, 9999, 9999.9, 9999.99, 32767, 32768, 65535, 99999, 99999.9, 99999.99,
    999999, 9999999, 99999999, 999999999, 2147483647, 2147483648,
    1e20, 1e21, 1e30, 1e31, 1e32, 1e35, 1e36, 9.96921e36, 9.969209968386869e36, 1e37, 1e38,
    1.70141e38, 3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38};
// clang-format on
enum { CODE_COUNT = 2 * COUNT_OF(customary) };

static double code_at(int64_t index) {
    return index % 2 ? customary[index / 2] : -customary[index / 2];
}

/* The index for code_at(), or -1. */
static int64_t find_code(double value) {
    double size = fabs(value);
    if (!(value <= -9 || value >= 99))
        return -1;
    for (int64_t i = 0; i < COUNT_OF(customary); i++) {
        if (customary[i] >= 1.001 * size)
            break;
        if (size == customary[i] ||
            (size < 1.001 * customary[i] && size == missing_code_rounded(customary[i])))
            return 2 * i + (value > 0);
    }
    return -1;
}

/* How often this rank has met each code in a column, and on which line first. */
struct code_tally {
    double counts[CODE_COUNT];
    int64_t lines[CODE_COUNT];
};

/* The arrays have an entry for each number in a row, one for the class, and one for all sparse
 * features together. Those of doubles lie end to end. */
struct code_survey {
    int64_t width, class_place, sparse_place;
    const struct field **fields;      /* NULL where none is watched */
    double *highest, *negated_lowest; /* of the values that are no code, and the training values */
    double *has_tally;                /* 1 or 0 */
    struct code_tally **tallies;
};

/* A level or a group that is a code is just one more level or group, and does no harm. */
static bool is_watched(const struct field *field) {
    const struct column *column = field->column;
    if (!column || column->unused || column->dated || field->slot < 0)
        return false;
    return !field->text || (column->role == ROLE_TARGET && column->categorical);
}

static struct code_survey *survey_create(struct input *input) {
    int64_t width = input->number_count + 2;
    struct code_survey *survey = NEW(&input->pool, 1, struct code_survey);
    const struct field **fields = NEW(&input->pool, width, const struct field *);
    double *numbers = NEW(&input->pool, 3 * width, double);
    struct code_tally **tallies = NEW(&input->pool, width, struct code_tally *);
    if (!survey || !fields || !numbers || !tallies)
        return NULL;
    *survey = (struct code_survey){.width = width,
                                   .class_place = input->number_count,
                                   .sparse_place = input->number_count + 1,
                                   .fields = fields,
                                   .highest = numbers,
                                   .negated_lowest = numbers + width,
                                   .has_tally = numbers + 2 * width,
                                   .tallies = tallies};
    for (int64_t j = 0; j < 2 * width; j++)
        numbers[j] = INFINITY; /* no value lies outside the range of a column that is not watched */
    survey->highest[survey->sparse_place] = 0;
    survey->negated_lowest[survey->sparse_place] = 0;
    for (int64_t i = 0; i < input->header.count; i++) {
        const struct field *field = &input->fields[i];
        if (!is_watched(field))
            continue;
        int64_t j = field->text ? survey->class_place : field->slot;
        fields[j] = field;
        survey->highest[j] = fmax(-INFINITY, field->column->highest);
        survey->negated_lowest[j] = fmax(-INFINITY, -field->column->lowest);
    }
    return survey;
}

static void note_value(const struct cursor *cursor, struct code_survey *survey, int64_t j,
                       double value) {
    int64_t code = find_code(value);
    if (code < 0) {
        survey->highest[j] = fmax(survey->highest[j], value);
        survey->negated_lowest[j] = fmax(survey->negated_lowest[j], -value);
        return;
    }
    if (!survey->tallies[j])
        survey->tallies[j] = NEW(&cursor->input->pool, 1, struct code_tally);
    struct code_tally *tally = survey->tallies[j];
    if (!tally)
        return;
    survey->has_tally[j] = 1;
    tally->counts[code]++;
    if (tally->lines[code] == 0 || cursor->line < tally->lines[code])
        tally->lines[code] = cursor->line;
}

/* Classes that are words stand for 0 and 1, beside which a negative code is out of place. */
static void note_class(const struct cursor *cursor, struct code_survey *survey, int64_t j,
                       const char *label) {
    double value = 0;
    if (label_value(label, cursor->input->decimal_comma, &value)) {
        note_value(cursor, survey, j, value);
    } else if (!input_text_is_missing(cursor->input, label)) {
        note_value(cursor, survey, j, 0);
        note_value(cursor, survey, j, 1);
    }
}

static void note_entries(const struct cursor *cursor, struct code_survey *survey) {
    int64_t j = survey->sparse_place;
    for (int64_t k = 0; k < cursor->entry_count; k++) {
        double value = cursor->entries[k].value;
        if (value > survey->highest[j] || -value > survey->negated_lowest[j])
            note_value(cursor, survey, j, value);
    }
}

/* Most rows lie between the two codes that are nearest to 0, and vectors can take those. */
static bool widen_by_small_values(int64_t count, const double *numbers,
                                  struct code_survey *survey) {
    enum { MIDDLE = (-9 + 99) / 2, REACH = 99 - MIDDLE };
    double reach = 0;
#pragma omp simd reduction(max : reach)
    for (int64_t j = 0; j < count; j++)
        reach = fabs(numbers[j] - MIDDLE) > reach ? fabs(numbers[j] - MIDDLE) : reach;
    if (reach >= REACH)
        return false;
    double *highest = survey->highest;
    double *negated = survey->negated_lowest;
#pragma omp simd
    for (int64_t j = 0; j < count; j++) {
        double value = numbers[j];
        double high = highest[j];
        double low = negated[j];
        highest[j] = value > high ? value : high;
        negated[j] = -value > low ? -value : low;
    }
    return true;
}

/* The range only grows, so a value inside it is never suspected and needs no look. */
static void note_rows(struct input *input, struct code_survey *survey, bool sparse) {
    int64_t count = survey->class_place;
    const struct field *classes = survey->fields[count];
    const double *highest = survey->highest;
    const double *negated_lowest = survey->negated_lowest;
    struct cursor cursor = {.input = input};
    for (int64_t row = 0; row < input->chunks.rows; row++) {
        cursor_advance(&cursor);
        const double *numbers = cursor.numbers;
        if (!widen_by_small_values(count, numbers, survey))
            for (int64_t j = 0; j < count; j++)
                if (numbers[j] > highest[j] || -numbers[j] > negated_lowest[j])
                    note_value(&cursor, survey, j, numbers[j]);
        if (classes)
            note_class(&cursor, survey, count, cursor.texts[classes->slot]);
        if (sparse)
            note_entries(&cursor, survey);
    }
}

/* Whoever hands over a table in memory has said what its values are. */
static bool is_judged(const struct input *input) {
    return input->path && !input->codes.complete;
}

bool suspects_note(struct binding *binding) {
    bool sparse = binding->schema->kind->sparse;
    for (int file = schema_first_table(binding->schema); file <= FILE_TARGETS; file++) {
        struct input *input = &binding->inputs[file];
        if (input->header.count == 0 || !(binding->training || is_judged(input)))
            continue;
        if (!binding->surveys[file])
            binding->surveys[file] = survey_create(input);
        if (binding->surveys[file])
            note_rows(input, binding->surveys[file], sparse);
    }
    return agree(binding->inputs[FILE_DATA].pool.ctx);
}

/* What a code is held against. */
struct other_values {
    double lowest, highest;
    bool classes;
    bool partial; /* they lack the training range, which models before 2.0.0 do not have */
};

/* A high value needs more to stand out, as real columns have long upper tails and caps. */
static bool stands_apart(double code, double count, struct other_values others) {
    double range = others.highest - others.lowest;
    double gap = fmax(others.lowest - code, code - others.highest);
    if (count == 0 || range < 0 || gap <= 0)
        return false;
    if (range == 0 && (code > 0 || others.classes || (others.partial && code > -999)))
        return false;
    if (code > 0)
        return !others.classes && gap > (count > 1 ? 3 : 10) * range;
    if (others.highest == -code) /* the two ends of a design, as -9 and 9 are */
        return false;
    if (others.lowest >= 0 && !others.partial)
        return true;
    if (count > 1)
        return gap > range;
    return code <= -99 && gap > 3 * range;
}

struct code_verdict {
    bool suspected[CODE_COUNT]; /* in any column */
    char first[MESSAGE_SIZE / 2];
    enum role role; /* of the first */
};

/* Collective. Without a field, the code is among sparse features. */
static void describe_suspect(struct input *input, const struct field *field, double code,
                             int64_t own_line, struct other_values others,
                             struct code_verdict *verdict) {
    struct cursor cursor = {.input = input};
    cursor.line = first_across(input->pool.ctx, own_line > 0 ? own_line : INT64_MAX);
    verdict->role = field ? field->column->role : ROLE_FEATURE;
    struct place_text place;
    if (field)
        place = show_place(&cursor, field);
    else
        snprintf(place.text, sizeof place.text, "%s, line %lld", input->header.file,
                 (long long)cursor.line);
    char range[96] = "";
    if (!others.classes && !others.partial)
        snprintf(range, sizeof range, ", as the other values lie between %.6g and %.6g",
                 others.lowest, others.highest);
    snprintf(verdict->first, sizeof verdict->first,
             "%.700s: %s looks like a code for a missing value%s", place.text,
             show_number(code).text, range);
}

/* Collective. */
static void judge_column(struct binding *binding, int file, int64_t j,
                         struct code_verdict *verdict) {
    struct input *input = &binding->inputs[file];
    const struct code_survey *survey = binding->surveys[file];
    const struct field *field = survey->fields[j];
    struct column of_sparse = {.lowest = NAN, .highest = NAN}; /* which no model keeps */
    struct column *column = field ? field->column : &of_sparse;
    struct other_values others = {.lowest = 0 - survey->negated_lowest[j],
                                  .highest = survey->highest[j],
                                  .classes = j == survey->class_place,
                                  .partial = !binding->training && isnan(column->lowest)};
    if (others.partial) {
        others.lowest = fmin(others.lowest, column->mean);
        others.highest = fmax(others.highest, column->mean);
    }
    if (binding->training && others.lowest <= others.highest) {
        column->lowest = others.lowest;
        column->highest = others.highest;
    }
    if (survey->has_tally[j] == 0)
        return;
    struct code_tally tally = {0};
    if (survey->tallies[j])
        tally = *survey->tallies[j];
    sum_across(input->pool.ctx, tally.counts, CODE_COUNT);
    for (int64_t k = 0; k < CODE_COUNT; k++) {
        double code = code_at(k);
        if (binding->training && tally.counts[k] > 0) {
            column->lowest = fmin(column->lowest, code);
            column->highest = fmax(column->highest, code);
        }
        bool may_be_count = !field && code > 0 && code < 999; /* as of a word in a long text */
        if (may_be_count || !is_judged(input) || !stands_apart(code, tally.counts[k], others))
            continue;
        verdict->suspected[k] = true;
        if (!*verdict->first)
            describe_suspect(input, field, code, tally.lines[k], others, verdict);
    }
}

/* The advice keeps the codes that were listed, and adds all that are suspected. */
static bool refuse_suspects(struct binding *binding, const struct code_verdict *verdict) {
    struct input *targets = &binding->inputs[FILE_TARGETS];
    struct input *data = &binding->inputs[FILE_DATA];
    struct missing_codes listed = targets->header.count > 0 ? targets->codes : data->codes;
    double *codes = NEW(&data->pool, listed.count + CODE_COUNT, double);
    if (!codes)
        return false;
    struct missing_codes advised = {.values = codes};
    for (int64_t i = 0; i < listed.count; i++)
        codes[advised.count++] = listed.values[i];
    for (int64_t k = 0; k < CODE_COUNT; k++)
        if (verdict->suspected[k])
            codes[advised.count++] = code_at(k);
    bool has_no_mean = binding->schema->kind->sparse && binding->missing == MISSING_MEAN;
    char if_missing[2 * sizeof(struct codes_text)] = "fill it in or remove the row";
    if (verdict->role != ROLE_WEIGHT && verdict->role != ROLE_NOISE &&
        verdict->role != ROLE_NOISE_STD)
        snprintf(if_missing, sizeof if_missing, "give --missing-code=%s%s",
                 missing_codes_show(advised).text,
                 binding->missing == MISSING_REFUSE || has_no_mean ? " --missing drop" : "");
    char if_real[2 * sizeof(struct codes_text)] = " none";
    if (listed.count > 0)
        snprintf(if_real, sizeof if_real, "=%s,none", missing_codes_show(listed).text);
    return fail(data->pool.ctx, MERCER_ERROR_INPUT,
                "%s; if it is one, %s; if it is a real value, give --missing-code%s",
                verdict->first, if_missing, if_real);
}

bool suspects_judge(struct binding *binding) {
    context *ctx = binding->inputs[FILE_DATA].pool.ctx;
    struct code_verdict verdict = {0};
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++) {
        struct code_survey *survey = binding->surveys[file];
        if (!survey)
            continue;
        max_across(ctx, survey->highest, 3 * survey->width);
        for (int64_t j = 0; j < survey->width; j++)
            if (survey->fields[j] || j == survey->sparse_place)
                judge_column(binding, file, j, &verdict);
    }
    if (*verdict.first)
        refuse_suspects(binding, &verdict);
    return agree(ctx);
}
