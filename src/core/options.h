/* The one table of options, and a command's values for them. The table drives the C API, the
 * command line and --help. Values are checked as they are set, so the getters cannot fail. */
#ifndef MERCER_CORE_OPTIONS_H
#define MERCER_CORE_OPTIONS_H

#include "core/pool.h"

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_CHOICE,       /* one of the argument's words, "a|b|c" */
    OPTION_COUNT,        /* a whole number from 1 */
    OPTION_WHOLE,        /* a whole number from 0 */
    OPTION_COUNT_OR_ALL, /* "all" reads as infinity */
    OPTION_POSITIVE,
    OPTION_NON_NEGATIVE,
    OPTION_FRACTION,         /* strictly between 0 and 1 */
    OPTION_TUNABLE,          /* V or fixed(V), from 0 */
    OPTION_TUNABLE_POSITIVE, /* V or fixed(V), above 0 */
    OPTION_LAMBDAS,          /* "auto" (no numbers), or a list of V, or fixed(V), from 0 */
    OPTION_BANDWIDTH,        /* "scott" (no numbers), or above 0 */
    OPTION_INTERVAL,         /* A,B with A < B */
    OPTION_GRID,             /* PxQ */
    OPTION_BYTES,
    OPTION_DURATION /* SLURM's formats, read as seconds */
};

struct option {
    const char *name;
    enum option_type type;
    const char *argument;
    const char *fallback; /* the default, or "" */
    const char *group;
    const char *commands; /* separated by spaces */
    const char *help;
};

extern const struct option option_table[];
extern const int64_t option_table_size;

struct option_value {
    const char *text; /* as given, or the default, or NULL */
    bool given, fixed;
    int64_t count;
    double *numbers;
};

typedef struct mercer_options options;

struct mercer_options {
    struct pool pool;
    const char *command;
    struct option_value *values; /* one per row of the table */
    mercer_loss_fn loss;
    void *loss_user;
};

/* `command` must outlive the options. Release them with mercer_options_destroy(). */
options *options_create(context *ctx, const char *command);

/* An option of another command reads as not given. A name that is in no row is a bug and aborts. */
const struct option_value *option_value(const options *opts, const char *name);
bool option_given(const options *opts, const char *name);
const char *option_text(const options *opts, const char *name);
bool option_is(const options *opts, const char *name, const char *word);

/* The first number; 0 where there is none. */
double option_number(const options *opts, const char *name);
int64_t option_integer(const options *opts, const char *name);

/* Reads `text` as the option's type, or fails naming the form that it takes. */
bool option_parse(struct pool *pool, const struct option *option, const char *text,
                  struct option_value *value);

#endif
