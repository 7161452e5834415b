/* The text of --help. */
#ifndef MERCER_CLI_HELP_H
#define MERCER_CLI_HELP_H

#include "tables.h"

#include <stdio.h>

void print_overview(FILE *out);
void print_command_help(FILE *out, const struct command_row *command);

#endif
