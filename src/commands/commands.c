#include "commands/commands.h"

#include "commands/fit.h"
#include "commands/shared_options.h"
#include "methods/registry.h"

#include <string.h>

static const struct command *const others[] = {&predict_command, &inner_command, &info_command,
                                               &generate_command};

struct command command_at(int64_t index) {
    int64_t methods = 0;
    while (method_at(methods))
        methods++;
    if (index < 0 || index >= methods + COUNT_OF(others))
        return (struct command){0};
    if (index >= methods)
        return *others[index - methods];

    const struct method *method = method_at(index);
    struct command command = {method->kind.name, run_fit, method->usage, method};
    command.usage.arguments = command.usage.arguments ? command.usage.arguments : "DATA";
    command.usage.takes |= TAKES_FIT | TAKES_TABLES | TAKES_LAUNCH | TAKES_SEED;
    if (method->plot)
        command.usage.takes |= TAKES_PLOT;
    return command;
}

struct command command_named(const char *name) {
    struct command command = command_at(0);
    for (int64_t i = 1; command.name && strcmp(command.name, name) != 0; i++)
        command = command_at(i);
    return command;
}

/* Counts `*index` down over the options of a group, and returns the one at 0. */
static const struct option *find_in_set(const struct option *set, enum option_group group,
                                        int64_t *index) {
    for (; set && set->name; set++)
        if (set->group == group && (*index)-- == 0)
            return set;
    return NULL;
}

static const struct option *find_own(const struct command *command, enum option_group group,
                                     int64_t *index) {
    const struct option *found = NULL;
    for (int k = 0; !found && k < MOST_OPTION_SETS; k++)
        found = find_in_set(command->usage.options[k], group, index);
    for (int64_t i = 0; !found && command->run == predict_command.run && method_at(i); i++)
        found = find_in_set(method_at(i)->prediction_options, group, index);
    return found;
}

static const struct option *find_shared(const struct command *command, enum option_group group,
                                        int64_t *index) {
    for (const struct shared_option *row = shared_options; row->option.name; row++)
        if ((!row->takers || row->takers & command->usage.takes) && row->option.group == group &&
            (*index)-- == 0)
            return &row->option;
    return NULL;
}

/* A command's own solver leads its group; elsewhere the shared options do. */
const struct option *command_option(const char *name, int64_t index) {
    struct command command = command_named(name);
    const struct option *found = NULL;
    for (enum option_group group = 0; command.name && !found && group < GROUP_COUNT; group++) {
        found = (group == GROUP_RUNNING ? find_own : find_shared)(&command, group, &index);
        found = found ? found
                      : (group == GROUP_RUNNING ? find_shared : find_own)(&command, group, &index);
    }
    return found;
}
