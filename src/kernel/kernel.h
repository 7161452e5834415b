/* A kernel expression: sums and products of numbers and of terms from the table of families. */
#ifndef MERCER_KERNEL_KERNEL_H
#define MERCER_KERNEL_KERNEL_H

#include "data/schema.h"
#include "io/matrix_file.h"
#include "kernel/expression/bounds.h"
#include "kernel/simd/simd.h"

enum { KERNEL_MAX_DEPTH = 64, KERNEL_MAX_NODES = 2048 };

struct parameter {
    double value;
    struct bounds bounds;
    bool given;
    bool fixed;       /* written fixed(V): tuning leaves it alone */
    bool free;        /* a nu written free(V) or with bounds, so that tuning moves it */
    bool implied;     /* the family's default, which the expression left out */
    bool per_feature; /* written V/d: divided by the number of features when bound */
};

/* Tuning moves logarithms, so the angle's slot holds exp(the radians turned since parsing). */
enum slot {
    SLOT_NU,
    SLOT_DEGREE,
    SLOT_GAMMA,
    SLOT_ALPHA,
    SLOT_PERIOD,
    SLOT_COEF0,
    SLOT_ANGLE,
    SLOT_COUNT
};
extern const char *const slot_names[SLOT_COUNT];

/* How a point's features become the coordinates that the metric sees. */
enum embedding {
    EMBED_PLAIN,
    EMBED_UNIT,   /* divided by the point's norm */
    EMBED_CIRCLE, /* each to the cosine and sine of its phase, 2 pi x / period */
    EMBED_SPHERE, /* longitude and latitude to kilometres in space */
    EMBED_ROTATED /* two features to the distances along and across the term's angle */
};

struct term;

struct family {
    const char *name;
    const char *arguments; /* separated by commas */
    enum metric metric;
    enum embedding embedding;
    bool jaccard;                /* s becomes s / (|x|^2 + |z|^2 - s) */
    bool groups;                 /* its matrix is the identity, with a row for each group */
    bool indefinite;             /* not a Mercer kernel in general */
    int64_t most_features;       /* for it to be positive definite; 0 for any number */
    double gamma_power;          /* gamma goes as a length to this power; 0 if it is no length */
    double length;               /* the default; 0 takes it from the data */
    double defaults[SLOT_COUNT]; /* 0 for none; a negative one is -V for V/d */
    /* `length` is the term's one length, or 1 where the weights carry one per feature. */
    struct profile (*profile)(const struct term *term, double length);
};

extern const struct family family_table[];
extern const int64_t family_count;

/* In place of a lookup, for the matrix that is DATA itself. */
enum { DATA_MATRIX = -1 };

struct term {
    const struct family *family;
    struct parameter slots[SLOT_COUNT];
    struct parameter *lengths;
    int64_t length_count; /* 0 where the family has none, or gamma stands for it */
    bool ard;             /* a length per feature, even if there is one feature */
    bool open_length;     /* the expression leaves it to a search: there is no `l`, or `l=ard` */
    const char *cols;     /* the COLS of cols= or sphere=, or NULL */
    enum embedding embedding;
    double written_angle;       /* in degrees; see term_angle() */
    struct bounds angle_bounds; /* in degrees too */
    int64_t lookup;             /* METRIC_LOOKUP: its place in the kernel's list, or DATA_MATRIX */

    /* Set by kernel_bind(). */
    int64_t feature_count;
    int64_t *features;    /* NULL for all */
    int64_t width;        /* coordinates after embedding */
    double *origin;       /* a point amid the data, for expanding distances into dot products */
    double nonzero_share; /* of the coordinates, where tiles skip the zeros; or else 0 */
    double pivot[2]; /* EMBED_ROTATED: features amid the data, so that turning loses few digits */
    const struct matrix_file *matrix; /* of file=; the schema's */

    /* With `open_length`, the values of the first length that make a usual pair of points, and a
     * point and its nearest neighbour, one length apart. Any other lengths go in proportion. */
    double median_length, nearest_length;

    /* Set from the parameters by kernel_refresh(). */
    struct profile profile;
    double *weights;            /* per coordinate; NULL unless `ard` */
    double cosine, sine;        /* of the angle */
    struct matern_table *table; /* NULL unless term_needs_table() */
};

enum node_kind { NODE_NUMBER, NODE_TERM, NODE_SUM, NODE_PRODUCT };

struct node {
    enum node_kind kind;
    struct parameter number;
    int64_t term;
    struct node *left, *right;
};

struct kernel {
    struct pool pool;
    struct node *root;
    struct term *terms;
    int64_t term_count;
    struct lookup_request *lookups; /* each once, however many terms share it */
    int64_t lookup_count;
    const struct simd *simd;
    const struct matrix_file *matrix; /* DATA_MATRIX; borrowed, and set by the caller */
};

/* An error points at its place in the text. Release the kernel even after a failure. */
bool kernel_parse(context *ctx, const char *text, struct kernel *kernel);
void kernel_release(struct kernel *kernel);

/* A copy of a bound kernel with parameters of its own, which may be changed and refreshed. It lies
 * in `pool`, borrows all else, and is not to be released. NULL on failure. */
struct kernel *kernel_copy(struct pool *pool, const struct kernel *kernel);

/* Collective. Resolves columns, and takes what the expression leaves out from a seeded sample. */
bool kernel_bind(struct kernel *kernel, const struct schema *schema, const struct layout *layout,
                 const struct points *points);

/* The point's feature that is the term's k-th. */
static inline int64_t term_feature(const struct term *term, int64_t k) {
    return term->features ? term->features[k] : k;
}

/* Sets the term's first length, and keeps the others in proportion. */
void term_set_length(struct term *term, double length);

/* Call after changing parameters. Points packed and Gram operators made before are then stale. */
void kernel_refresh(struct kernel *kernel);

/* Is it a Matern term with no closed form? */
bool term_needs_table(const struct term *term);

/* Can it be differentiated with respect to a point, wherever that lies? */
bool term_is_smooth(const struct term *term);

/* The term's angle as it now stands, in degrees; and the part of a refresh that follows it. */
double term_angle(const struct term *term);
void term_turn(struct term *term);

/* The expression with every value spelt out exactly, with or without its fixed() and free() marks.
 * It has no bounds: they belong to a search, and a model file's format has none. */
const char *kernel_text(const struct kernel *kernel, struct pool *pool, bool marks);

/* With its marks, for a command that is to estimate the amplitudes again. */
const char *kernel_text_with_amplitude_bounds(const struct kernel *kernel, struct pool *pool);

/* The time to compute one entry, in flops of a double-precision GEMM. */
double kernel_entry_cost(const struct kernel *kernel, const struct point_kind *kind);

/* Is DATA its matrix, so that new points are rows of K(test, train)? */
bool kernel_is_precomputed(const struct kernel *kernel);

/* Does any term see the points' features? With `unnamed`, those that it does not name? */
bool kernel_sees_features(const struct kernel *kernel, bool unnamed);

/* Does it leave any length to a search? */
bool kernel_has_open_length(const struct kernel *kernel);

/* Would standardised features suit it as well as raw ones, and yet give another kernel? They do not
 * where a number in it is in the features' units, or where features must not be negative. */
bool kernel_leaves_scaling_open(const struct kernel *kernel);

bool kernel_may_be_indefinite(const struct kernel *kernel);

/* Are its matrices the only reason for that? They count as Mercer kernels until they prove not. */
bool kernel_is_taken_on_trust(const struct kernel *kernel);

/* May a formula of it be indefinite on these points? `brownian` is only on negative ones. */
bool kernel_is_doubtful_on(const struct kernel *kernel, const struct points *points);

/* The COLS of the features that each term names, ending in NULL. */
const char *const *kernel_named_columns(const struct kernel *kernel, struct pool *pool);

/* The COLS of all sphere= arguments, or NULL. */
const char *kernel_sphere_columns(const struct kernel *kernel, struct pool *pool);

/* Writes the addresses of the values that tuning may move, all of them positive, and returns how
 * many there are. `values` may be NULL to count them. */
int64_t kernel_tunables(const struct kernel *kernel, double **values);

/* Where a value lies in the kernel. */
struct parameter_place {
    const struct parameter *parameter; /* NULL if the value is none of the kernel's */
    const struct term *term;           /* NULL for a number in a sum or product */
    int64_t length;                    /* which of the term's; -1 if it is none */
    enum slot slot;                    /* SLOT_COUNT if it is none */
    int64_t number; /* which of the numbers, in the order written; -1 if it is none */
};

struct parameter_place kernel_locate(const struct kernel *kernel, const double *value);

/* Multiplies the whole kernel by a new number, and returns that number's address or NULL. */
double *kernel_add_amplitude(struct kernel *kernel, double amplitude);

#endif
