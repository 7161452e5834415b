/* The command line, split into a command, its options and its positional arguments. */
#ifndef MERCER_CLI_REQUEST_H
#define MERCER_CLI_REQUEST_H

#include <mercer.h>

#include <stdbool.h>

enum action { ACTION_RUN, ACTION_HELP, ACTION_VERSION };

struct setting {
    char *name;
    const char *value; /* NULL where none was given */
};

struct request {
    enum action action;
    const char *command; /* may be NULL, or unknown */
    int setting_count, argument_count;
    struct setting *settings;
    const char **arguments;

    /* The first mistake in the line's form. The library judges names and values. */
    mercer_status status;
    char message[512];
};

/* Needs no MPI. Asking for help or the version outweighs any mistake. */
void request_parse(struct request *request, int word_count, char **words);
void request_release(struct request *request);

bool request_has(const struct request *request, const char *option);

#endif
