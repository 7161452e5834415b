/* The private part of a schema: the training files' columns, and what was learnt of each. */
#ifndef MERCER_DATA_COLUMNS_H
#define MERCER_DATA_COLUMNS_H

#include "core/options.h"
#include "data/levels.h"
#include "data/missing_codes.h"
#include "data/names.h"
#include "data/schema.h"

#include <math.h>

enum role {
    ROLE_FEATURE,
    ROLE_ONE_HOT,
    ROLE_TARGET,
    ROLE_WEIGHT,
    ROLE_NOISE,
    ROLE_NOISE_STD,
    ROLE_FOLD,
    ROLE_TREND,
    ROLE_DROP,
    ROLE_DIAGONAL, /* never in a schema */
    ROLE_COUNT
};

/* The options that give the roles, which are also their keys in a model file. */
extern const char *const role_names[ROLE_COUNT];

enum missing_policy { MISSING_REFUSE, MISSING_DROP, MISSING_MEAN, MISSING_COUNT };
extern const char *const missing_names[MISSING_COUNT];

/* --missing if it is given. */
enum missing_policy missing_option(const options *opts, enum missing_policy otherwise);

struct column {
    enum role role;
    int64_t position;    /* among its role's columns; for features, the first one that it makes */
    int64_t id_position; /* -1 unless it is also copied to the output */
    int64_t trend_position; /* in --trend's list, or -1 */
    int64_t first_trend;    /* of the trend's columns that it makes */
    bool kept;              /* a feature, though in --trend or --id, for the terms that name it */
    bool listed;            /* in --features, and so seen by every term without cols= */
    bool named;             /* by a term of the kernel; known in training only */
    bool unused;            /* a feature that no term sees, and that may hold anything */
    bool grouping;          /* a lookup compares its cells, whatever its role */
    bool dated;             /* its training cells were dates */
    bool categorical;       /* read as text, and looked up in `levels` */
    double mean;            /* stands in for a missing cell; NaN where there is none */
    double deviation;       /* a cell becomes (x - mean) / deviation; NaN to leave it as it is */
    double spread;          /* the cells' deviation, while they may be standardised; else NaN */
    double lowest, highest; /* of the training file's values; NaN where they are not known */
    struct levels levels;
    double *shares; /* one-hot: the means of the indicators */
};

enum { FILE_DATA, FILE_TARGETS, FILE_DIAGONAL, FILE_COUNT };

/* A LIBSVM file's columns are its features, if its points are dense, and then its label.
 * A precomputed matrix's columns are its row labels, if any, and then a feature per row. */
struct schema_columns {
    struct header files[2]; /* the count of FILE_TARGETS is 0 without --target-file */
    int64_t count;
    struct column *items; /* of both files, in order */
    enum missing_policy missing;
    struct missing_codes codes;
    bool exact_labels;    /* --exact-labels */
    bool features_listed; /* --features was given */
    bool out_of_order;    /* it lists them otherwise than the file; known in training only */
    bool nameless; /* the one feature came from no file, so a lone column of any name matches */
    bool matrix_labels; /* the target file is the labels of a matrix in LIBSVM's form */
    bool libsvm;
    int64_t first_index;      /* LIBSVM's index of feature 0 */
    int64_t *feature_columns; /* the item that each dense feature comes from */
};

/* Starts a schema whose columns are all plain features. `targets` may be NULL. */
bool schema_create(context *ctx, const struct point_kind *kind, const struct header *data,
                   const struct header *targets, struct schema *schema);

/* Numbers the features and fills the public fields, once roles and levels are known. A sparse
 * schema keeps the `feature_count` that it was given. */
bool schema_complete(struct schema *schema);

/* An item's name in its file's header; NULL if it has none. */
const char *columns_name(const struct schema_columns *columns, int64_t item);

/* An item as messages name it. */
struct column_text columns_show(const struct schema_columns *columns, int64_t item);

/* What an output calls a file's column: its name, "id" for row labels, or else its number. */
const char *column_title(struct pool *pool, const struct header *header, int64_t column);

/* Where the COLS of options are looked for: in DATA, and then in --target-file. */
bool columns_catalogue(struct pool *pool, const struct schema *schema, struct catalogue *catalogue);

/* The column that a feature comes from, where points are coordinates. */
static inline struct column *feature_column(const struct schema *schema, int64_t feature) {
    return &schema->columns->items[schema->columns->feature_columns[feature]];
}

/* The first item of FILE_DATA or FILE_TARGETS. */
static inline int64_t columns_first_item(const struct schema_columns *columns, int file) {
    return file == FILE_DATA ? 0 : columns->files[FILE_DATA].count;
}

/* The first file with cells to read. DATA has none if it is a precomputed matrix. */
static inline int schema_first_table(const struct schema *schema) {
    return schema->kind->matrix_rows ? FILE_TARGETS : FILE_DATA;
}

static inline bool column_makes_features(const struct column *column) {
    return column->role == ROLE_FEATURE || column->role == ROLE_ONE_HOT;
}

/* What standardising divides it by. A constant is only centred. */
static inline double column_divisor(const struct column *column) {
    return column->spread > 0 ? column->spread : 1;
}

static inline void column_standardize(struct column *column) {
    column->deviation = column_divisor(column);
    column->spread = NAN;
}

static inline bool column_is_in_trend(const struct column *column) {
    return column->role == ROLE_TREND || (column->kept && column->trend_position >= 0);
}

/* The features that it makes, if it makes any: an indicator for each level, or itself. */
static inline int64_t column_feature_width(const struct column *column) {
    return column->categorical ? column->levels.count : 1;
}

/* A factor has an indicator for each level but its first. */
static inline int64_t column_trend_width(const struct column *column) {
    if (!column_is_in_trend(column))
        return 0;
    return column->categorical ? column->levels.count - 1 : 1;
}

/* Do the terms without cols= see it? */
static inline bool column_is_default_feature(const struct column *column) {
    return column_makes_features(column) && (!column->kept || column->listed);
}

/* Does it go into the points or the trend? */
static inline bool column_is_required(const struct column *column) {
    return column_makes_features(column) || column->role == ROLE_TREND || column->grouping;
}

/* Has it cells of text, and is it known for a new row? */
static inline bool column_may_group(const struct schema *schema, int64_t item) {
    const struct schema_columns *columns = schema->columns;
    return columns->items[item].role != ROLE_TARGET &&
           (item >= columns->files[FILE_DATA].count ||
            (schema->kind->coordinates && !columns->libsvm));
}

#endif
