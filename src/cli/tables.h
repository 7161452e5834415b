/* The library's tables of commands and options, a row at a time, and the text around them that
 * --help and the manual page share. */
#ifndef MERCER_CLI_TABLES_H
#define MERCER_CLI_TABLES_H

#include <mercer.h>

#include <stdbool.h>
#include <stddef.h>

struct command_row {
    const char *name, *arguments, *help, *example;
};

struct option_row {
    const char *name, *argument, *help, *fallback, *group;
};

/* False past the last row. A command's options come group by group. */
bool command_row_at(int64_t index, struct command_row *row);
bool option_at(const char *command, int64_t index, struct option_row *row);

bool command_row_named(const char *name, struct command_row *row);

/* The name is the first `length` characters. */
bool option_named(const char *command, const char *name, size_t length, struct option_row *row);

struct definition {
    const char *term, *meaning;
    const char *(*word)(int64_t index); /* if set, the meaning goes on with a list of these */
};

extern const char program_summary[];

/* Each ends with a NULL term. */
extern const struct definition notation[], exit_statuses[];

/* The meaning with its list, cut to the size. */
void definition_text(const struct definition *definition, char *text, size_t size);

#endif
