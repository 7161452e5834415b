/* Options, and a command's values for them. Whatever an option is for declares it, and its row
 * drives the C API, the command line and --help. Values are checked as they are set, so the getters
 * cannot fail. */
#ifndef MERCER_CORE_OPTIONS_H
#define MERCER_CORE_OPTIONS_H

#include "core/memory/pool.h"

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
    OPTION_BOUNDABLE, /* as OPTION_TUNABLE; or bounded(V,LOW,HIGH), which has three numbers */
    OPTION_LAMBDAS,   /* "auto" (no numbers), or a list of V, or fixed(V), from 0 */
    OPTION_POSITIVE_LAMBDAS, /* the same, above 0 */
    OPTION_BANDWIDTH,        /* "scott" (no numbers), or a list above 0 */
    OPTION_INTERVAL,         /* A,B with A < B */
    OPTION_GRID,             /* PxQ */
    OPTION_BYTES,
    OPTION_DURATION /* SLURM's formats, read as seconds */
};

/* In the order of --help. */
enum option_group {
    GROUP_METHOD,
    GROUP_CHOOSING,
    GROUP_DATA,
    GROUP_FILES,
    GROUP_RUNNING,
    GROUP_COUNT
};

enum option_flag {
    OPTION_INPUT = 1 << 0,  /* names a file that is read, */
    OPTION_OUTPUT = 1 << 1, /* or written */
    OPTION_INCIDENTAL =
        1 << 2, /* like those two, leaves the model as it is: a checkpoint may change it */
    OPTION_RUN_ONLY = 1 << 3, /* has no meaning for a table in memory */

    OPTION_PLANS = 1 << 4, /* asks for a plan, or says what it is for */

    OPTION_FROM_SLURM = 1 << 5, /* a job has no need of it */

    OPTION_REPLACES_DATA = 1 << 6,
    OPTION_OF_DATA = 1 << 7,      /* applies to DATA alone, */
    OPTION_OF_TABLES = 1 << 8,    /* or to the test rows too */
    OPTION_CLASSIFIES = 1 << 9,   /* makes the target a class */
    OPTION_PREDICTIONS = 1 << 10, /* is somewhere for predictions to go */
    OPTION_ADDS_COLUMNS = 1 << 11
};

/* A set of options is an array that ends with {0}. */
struct option {
    const char *name;
    enum option_type type;
    const char *argument;
    const char *fallback; /* the default, or "" */
    enum option_group group;
    const char *help;
    unsigned flags;
    const char *with;           /* an option that it needs, as in "checkpoint DIR" */
    const char *without, *both; /* one that it rules out, as they both give this */
};

struct option_value {
    const struct option *option;
    const char *text; /* as given, or the default, or NULL */
    bool given, fixed;
    int64_t count;
    double *numbers;
};

typedef struct mercer_options options;

struct mercer_options {
    struct pool pool;
    const char *command;
    int64_t count;
    struct option_value *values; /* one for each of the command's options */
    mercer_loss_fn loss;
    void *loss_user;
};

enum { MOST_OPTIONS = 128 };

struct option_list {
    const char *command;
    int64_t count;
    const struct option *options[MOST_OPTIONS];
};

/* The list's command must outlive the options, which go with their pool. */
options *options_create(context *ctx, const struct option_list *list);

/* Refuses an option without the one that it needs, or beside one that it rules out. */
bool options_check(const options *opts);

/* NULL unless the command has it. */
struct option_value *option_find(const options *opts, const char *name);

/* The first that was given with any of these flags, or NULL. */
const struct option *option_flagged(const options *opts, unsigned flags);

/* An option of another command reads as not given. */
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
