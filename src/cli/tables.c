#include "tables.h"

#include <stdio.h>
#include <string.h>

const char program_summary[] =
    "Kernel methods on one core or a whole cluster. Run it directly, or under mpirun or srun.";

const struct definition notation[] = {
    {"DATA", "a table: delimited text (plain or .gz), .npy, LIBSVM, or FILE.h5:/dataset", NULL},
    {"MODEL", "a file that --model wrote", NULL},
    {"COLS", "column names, 1-based numbers and ranges such as 2-5, separated by commas", NULL},
    {"EXPR", "sums and products of numbers and kernels:", mercer_kernel_name},
    {NULL, NULL, NULL},
};

const struct definition exit_statuses[] = {
    {"0", "done", NULL},
    {"1", "psd says no", NULL},
    {"2", "a mistake on the command line", NULL},
    {"3", "a bad input file", NULL},
    {"4", "a numerical failure", NULL},
    {"5", "not enough memory or disk, or no GPU that works", NULL},
    {"75", "stopped on request; with a checkpoint, run again to resume", NULL},
    {NULL, NULL, NULL},
};

bool command_row_at(int64_t index, struct command_row *row) {
    *row = (struct command_row){
        .name = mercer_command_describe(index, MERCER_FIELD_NAME),
        .arguments = mercer_command_describe(index, MERCER_FIELD_ARGUMENT),
        .help = mercer_command_describe(index, MERCER_FIELD_HELP),
        .example = mercer_command_describe(index, MERCER_FIELD_EXAMPLE),
    };
    return row->name != NULL;
}

bool option_at(const char *command, int64_t index, struct option_row *row) {
    *row = (struct option_row){
        .name = mercer_option_describe(command, index, MERCER_FIELD_NAME),
        .argument = mercer_option_describe(command, index, MERCER_FIELD_ARGUMENT),
        .help = mercer_option_describe(command, index, MERCER_FIELD_HELP),
        .fallback = mercer_option_describe(command, index, MERCER_FIELD_DEFAULT),
        .group = mercer_option_describe(command, index, MERCER_FIELD_GROUP),
    };
    return row->name != NULL;
}

bool command_row_named(const char *name, struct command_row *row) {
    for (int64_t i = 0; command_row_at(i, row); i++)
        if (strcmp(row->name, name) == 0)
            return true;
    return false;
}

bool option_named(const char *command, const char *name, size_t length, struct option_row *row) {
    for (int64_t i = 0; option_at(command, i, row); i++)
        if (strlen(row->name) == length && strncmp(row->name, name, length) == 0)
            return true;
    return false;
}

void definition_text(const struct definition *definition, char *text, size_t size) {
    size_t used = (size_t)snprintf(text, size, "%s", definition->meaning);
    if (!definition->word)
        return;
    const char *separator = " ";
    for (int64_t i = 0; definition->word(i); i++) {
        if (used >= size)
            return;
        used += (size_t)snprintf(text + used, size - used, "%s%s", separator, definition->word(i));
        separator = ", ";
    }
}
