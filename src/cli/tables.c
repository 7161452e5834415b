#include "tables.h"

#include <string.h>

const char program_summary[] =
    "Kernel methods on one core or a whole cluster. Run it directly, or under mpirun or srun.";

const struct definition notation[] = {
    {"DATA", "a table: delimited text (plain or .gz), .npy, LIBSVM, or FILE.h5:/dataset"},
    {"MODEL", "a file that --model wrote"},
    {"COLS", "column names, 1-based numbers and ranges such as 2-5, separated by commas"},
    {"EXPR", "sums and products of numbers and kernels: rbf, laplacian, matern, rq, periodic, "
             "linear, cosine, poly, sigmoid, chi2, tanimoto, brownian; or precomputed"},
    {NULL, NULL},
};

const struct definition exit_statuses[] = {
    {"0", "done"},
    {"1", "psd says no"},
    {"2", "a mistake on the command line"},
    {"3", "a bad input file"},
    {"4", "a numerical failure"},
    {"5", "not enough memory, disk or another resource"},
    {"75", "stopped on request; with a checkpoint, run again to resume"},
    {NULL, NULL},
};

bool command_at(int64_t index, struct command_row *row) {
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

bool command_named(const char *name, struct command_row *row) {
    for (int64_t i = 0; command_at(i, row); i++)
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
