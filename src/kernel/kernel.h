/* A kernel expression: sums and products of numbers and of terms from the table of families. */
#ifndef MERCER_KERNEL_KERNEL_H
#define MERCER_KERNEL_KERNEL_H

#include "data/schema.h"
#include "io/matrix_file.h"
#include "kernel/simd/simd.h"

enum { KERNEL_MAX_DEPTH = 64, KERNEL_MAX_NODES = 2048 };

struct parameter {
    double value;
    bool given;
    bool fixed;       /* written fixed(V): tuning leaves it alone */
    bool per_feature; /* written V/d: divided by the number of features when bound */
};

enum slot { SLOT_NU, SLOT_DEGREE, SLOT_GAMMA, SLOT_ALPHA, SLOT_PERIOD, SLOT_COEF0, SLOT_COUNT };
extern const char *const slot_names[SLOT_COUNT];

/* How a point's features become the coordinates that the metric sees. */
enum embedding {
    EMBED_PLAIN,
    EMBED_UNIT,   /* divided by the point's norm */
    EMBED_CIRCLE, /* each to the cosine and sine of its phase; a chord is 2 sin(pi (x - z) / period)
                   */
    EMBED_SPHERE  /* longitude and latitude to kilometres in space */
};

struct term;

struct family {
    const char *name;
    const char *arguments; /* separated by commas */
    enum metric metric;
    enum embedding embedding;
    bool jaccard;                /* s becomes s / (|x|^2 + |z|^2 - s) */
    bool indefinite;             /* not a Mercer kernel in general */
    double length;               /* the default; 0 takes it from the data */
    double defaults[SLOT_COUNT]; /* 0 for none; a negative one is -V for V/d */
    /* `length` is the term's one length, or 1 where the weights carry one per feature. */
    struct profile (*profile)(const struct term *term, double length);
};

extern const struct family family_table[];
extern const int64_t family_count;

struct term {
    const struct family *family;
    struct parameter slots[SLOT_COUNT];
    struct parameter *lengths;
    int64_t length_count; /* 0 where the family has none, or gamma stands for it */
    bool ard;             /* a length per feature, even if there is one feature */
    const char *cols;     /* the COLS of cols= or sphere=, or NULL */
    enum embedding embedding;

    /* Set by kernel_bind(). */
    int64_t feature_count;
    int64_t *features; /* NULL for all */
    int64_t width;     /* coordinates after embedding */
    double *origin;    /* a point amid the data, for expanding distances into dot products */

    /* Set from the parameters by kernel_refresh(). */
    struct profile profile;
    double *weights; /* per coordinate; NULL unless `ard` */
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
    const struct simd *simd;
    const struct matrix_file *matrix; /* borrowed; the caller sets it for `precomputed` */
};

/* An error points at its place in the text. Release the kernel even after a failure. */
bool kernel_parse(context *ctx, const char *text, struct kernel *kernel);
void kernel_release(struct kernel *kernel);

/* Collective. Resolves columns, and takes what the expression leaves out from a seeded sample. */
bool kernel_bind(struct kernel *kernel, const struct schema *schema, const struct layout *layout,
                 const struct points *points);

/* Call after changing parameters. Points packed and Gram operators made before are then stale. */
void kernel_refresh(struct kernel *kernel);

/* The expression with every value spelt out exactly, with or without its fixed() marks. */
const char *kernel_text(const struct kernel *kernel, struct pool *pool, bool marks);

/* The time to compute one entry, in flops of a double-precision GEMM. */
double kernel_entry_cost(const struct kernel *kernel, enum points_kind kind);

bool kernel_is_precomputed(const struct kernel *kernel);
bool kernel_may_be_indefinite(const struct kernel *kernel);

/* The COLS of all sphere= arguments, or NULL. */
const char *kernel_sphere_columns(const struct kernel *kernel, struct pool *pool);

/* Writes the addresses of the values that tuning may move, all of them positive, and returns how
 * many there are. `values` may be NULL to count them. */
int64_t kernel_tunables(struct kernel *kernel, double **values);

/* Multiplies the whole kernel by a new number, and returns that number's address or NULL. */
double *kernel_add_amplitude(struct kernel *kernel, double amplitude);

#endif
