/* Prints the manual page, from the library's tables. */
#include "../tables.h"

#include <stdio.h>
#include <string.h>

static void put_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else
            putchar(*text);
    }
}

static void put_line(const char *text) {
    put_text(text);
    putchar('\n');
}

static void put_term(const char *dashes, const char *name, const char *argument) {
    printf(".TP\n\\fB%s", dashes);
    put_text(name);
    fputs("\\fR \\fI", stdout);
    put_text(argument);
    puts("\\fR");
}

static void put_definitions(const struct definition *definition) {
    for (; definition->term; definition++) {
        put_term("", definition->term, "");
        char meaning[1024];
        definition_text(definition, meaning, sizeof meaning);
        put_line(meaning);
    }
}

static void put_commands(void) {
    struct command_row command;
    for (int64_t i = 0; command_row_at(i, &command); i++) {
        put_term("", command.name, command.arguments);
        put_line(command.help);
        puts(".IP\n.EX");
        put_line(command.example);
        puts(".EE");
    }
}

/* An option's meaning and default can differ by command. */
static bool takes(const char *command, const struct option_row *option) {
    struct option_row own;
    return option_named(command, option->name, strlen(option->name), &own) &&
           strcmp(own.help, option->help) == 0 && strcmp(own.fallback, option->fallback) == 0;
}

static bool is_first_to_take(int64_t index, const struct option_row *option) {
    struct command_row command;
    for (int64_t i = 0; i < index; i++)
        if (command_row_at(i, &command) && takes(command.name, option))
            return false;
    return true;
}

static void put_option(const struct option_row *option) {
    put_term("\\-\\-", option->name, option->argument);
    put_line(option->help);
    if (*option->fallback) {
        fputs("(default: ", stdout);
        put_text(option->fallback);
        puts(")");
    }
    const char *separator = ".br\nFor ";
    struct command_row command;
    for (int64_t i = 0; command_row_at(i, &command); i++)
        if (takes(command.name, option)) {
            printf("%s%s", separator, command.name);
            separator = ", ";
        }
    puts(".");
}

static void put_group(const char *group) {
    printf(".SS %s\n", group);
    struct command_row command;
    struct option_row option;
    for (int64_t i = 0; command_row_at(i, &command); i++)
        for (int64_t j = 0; option_at(command.name, j, &option); j++)
            if (strcmp(option.group, group) == 0 && is_first_to_take(i, &option))
                put_option(&option);
}

/* Is the j-th option of the i-th command the first of all that belongs to the group? */
static bool opens_group(const char *group, int64_t i, int64_t j) {
    struct command_row command;
    struct option_row option;
    for (int64_t k = 0; command_row_at(k, &command); k++)
        for (int64_t l = 0; option_at(command.name, l, &option); l++)
            if (strcmp(option.group, group) == 0)
                return k == i && l == j;
    return false;
}

static void put_options(void) {
    struct command_row command;
    struct option_row option;
    for (int64_t i = 0; command_row_at(i, &command); i++)
        for (int64_t j = 0; option_at(command.name, j, &option); j++)
            if (opens_group(option.group, i, j))
                put_group(option.group);
}

int main(void) {
    printf(".nr HY 0\n.TH MERCER 1 \"\" \"mercer %s\" \"User Commands\"\n.nh\n.ad l\n",
           mercer_version());
    puts(".SH NAME\nmercer \\- distributed kernel methods\n"
         ".SH SYNOPSIS\n\\fBmercer\\fR \\fICOMMAND\\fR [\\fIARGUMENTS\\fR] [\\fIOPTIONS\\fR]\n"
         ".br\n\\fBmercer help\\fR [\\fICOMMAND\\fR]\n"
         ".br\n\\fBmercer \\-\\-version\\fR\n"
         ".SH DESCRIPTION");
    put_line(program_summary);
    put_line("Standard output carries only what was asked for. Progress, warnings and the summary "
             "go to standard error. SIGUSR1 stops a run at its next safe point.");
    put_definitions(notation);
    puts(".SH COMMANDS");
    put_commands();
    puts(".SH OPTIONS");
    put_line("A value follows its option as the next word or after '='. Options end at '--'.");
    put_options();
    puts(".SH EXIT STATUS");
    put_definitions(exit_statuses);
    puts(".SH SEE ALSO\n.BR mpirun (1),\n.BR srun (1)");
    return fflush(stdout) != 0 || ferror(stdout);
}
