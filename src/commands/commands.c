#include "commands/commands.h"

#include "commands/fit.h"
#include "commands/shared_options.h"
#include "methods/registry.h"

#include <stdlib.h>
#include <string.h>

static const struct command *const others[] = {&predict_command, &inner_command, &info_command,
                                               &generate_command};

static struct command command_of(const struct method *method) {
    struct command command = {
        .name = method->kind.name, .run = run_fit, .usage = method->usage, .method = method};
    if (!command.usage.arguments)
        command.usage.arguments = "DATA";
    command.usage.takes |= TAKES_FIT | TAKES_TABLES | TAKES_LAUNCH | TAKES_SEED;
    if (method->plot)
        command.usage.takes |= TAKES_PLOT;
    return command;
}

struct command command_at(int64_t index) {
    int64_t methods = 0;
    while (method_at(methods))
        methods++;
    if (index < 0 || index >= methods + COUNT_OF(others))
        return (struct command){0};
    if (index >= methods)
        return *others[index - methods];
    return command_of(method_at(index));
}

struct command command_named(const char *name) {
    for (int64_t i = 0;; i++) {
        struct command command = command_at(i);
        if (!command.name || strcmp(command.name, name) == 0)
            return command;
    }
}

/* A walk over a command's options, a group at a time. */
struct option_walk {
    enum option_group group;
    struct option_list *list;
};

static void visit(struct option_walk *walk, const struct option *option) {
    struct option_list *list = walk->list;
    if (option->group != walk->group)
        return;
    if (list->count == MOST_OPTIONS)
        abort();
    list->options[list->count++] = option;
}

static void visit_set(struct option_walk *walk, const struct option *set) {
    if (!set)
        return;
    for (const struct option *option = set; option->name; option++)
        visit(walk, option);
}

static void visit_own(struct option_walk *walk, const struct command *command) {
    for (int k = 0; k < MOST_OPTION_SETS; k++)
        visit_set(walk, command->usage.options[k]);
    if (command->run != predict_command.run)
        return;
    for (int64_t i = 0; method_at(i); i++)
        visit_set(walk, method_at(i)->prediction_options);
}

static void visit_shared(struct option_walk *walk, const struct command *command) {
    for (const struct shared_option *row = shared_options; row->option.name; row++)
        if (!row->takers || row->takers & command->usage.takes)
            visit(walk, &row->option);
}

struct option_list command_options(const char *name) {
    struct command command = command_named(name);
    struct option_list list = {.command = command.name};
    if (!command.name)
        return list;
    struct option_walk walk = {.list = &list};
    for (walk.group = 0; walk.group < GROUP_COUNT; walk.group++) {
        if (walk.group == GROUP_RUNNING) { /* a command's own solver leads this group */
            visit_own(&walk, &command);
            visit_shared(&walk, &command);
        } else {
            visit_shared(&walk, &command);
            visit_own(&walk, &command);
        }
    }
    return list;
}
