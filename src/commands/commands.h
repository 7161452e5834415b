/* The table of commands, and the functions that run them. Those are collective. */
#ifndef MERCER_COMMANDS_COMMANDS_H
#define MERCER_COMMANDS_COMMANDS_H

#include "methods/method.h"

struct invocation {
    const struct command *command;
    const options *opts;
    int64_t count;
    const char *const *arguments;
};

struct command {
    const char *name;
    const char *arguments; /* as --help shows them; one in brackets is optional */
    bool (*run)(const struct invocation *call);
    const struct method *method; /* for those that fit */
    const char *summary, *example;
};

const struct command *command_find(const char *name);
const struct model_kind *command_find_kind(const char *name);

bool run_fit(const struct invocation *call);
bool run_predict(const struct invocation *call);
bool run_info(const struct invocation *call);
bool run_inner(const struct invocation *call);
bool run_generate(const struct invocation *call);

/* Refuses outputs that cannot be written, or that would overwrite an input or each other. */
bool check_files(const struct invocation *call);

/* Reads the file or the table, and binds the kernel. Release the fit even after a failure. */
bool fit_prepare(const struct method *method, const options *opts, const char *path,
                 const mercer_table *table, struct fit *fit);
void fit_release(struct fit *fit);

/* Fits a table in memory; NULL on failure. */
model *fit_table(const struct method *method, const options *opts, const mercer_table *table);

#endif
