/* The commands: one for each method, and a few others. */
#ifndef MERCER_COMMANDS_COMMANDS_H
#define MERCER_COMMANDS_COMMANDS_H

#include "methods/method.h"

struct command;

struct invocation {
    const struct command *command;
    const options *opts;
    int64_t count;
    const char *const *arguments;
};

struct command {
    const char *name;
    bool (*run)(const struct invocation *call); /* collective */
    struct usage usage;
    const struct method *method; /* for those that fit */
};

extern const struct command predict_command, inner_command, info_command, generate_command;

/* In the order of --help. The name is NULL past the last, or if there is no such command. */
struct command command_at(int64_t index);
struct command command_named(const char *name);

/* Its options in the order of --help; none if there is no such command. */
struct option_list command_options(const char *name);

#endif
