#include "help.h"

#include <ctype.h>
#include <string.h>

enum { WIDTH = 80, OPTION_INDENT = 27, COMMAND_INDENT = 23, TERM_INDENT = 9 };

struct paragraph {
    FILE *out;
    int indent, column;
};

/* Starts a new line rather than pass the margin. */
static void make_room(struct paragraph *paragraph, size_t length) {
    if (paragraph->column > paragraph->indent && paragraph->column + 1 + (int)length > WIDTH) {
        fputc('\n', paragraph->out);
        paragraph->column = 0;
    }
    int spaces = 1;
    if (paragraph->column <= paragraph->indent)
        spaces = paragraph->indent - paragraph->column;
    paragraph->column += fprintf(paragraph->out, "%*s", spaces, "") + (int)length;
}

static void add_words(struct paragraph *paragraph, const char *text) {
    while (*text) {
        size_t length = strcspn(text, " ");
        make_room(paragraph, length);
        fwrite(text, 1, length, paragraph->out);
        text += length + strspn(text + length, " ");
    }
}

/* A term, and its meaning from column `indent`: on the next line if the term is long. */
static void print_entry(FILE *out, int indent, const char *dashes, const struct option_row *entry) {
    struct paragraph paragraph = {.out = out, .indent = indent};
    paragraph.column = fprintf(out, "  %s%s", dashes, entry->name);
    if (entry->argument && *entry->argument)
        paragraph.column += fprintf(out, " %s", entry->argument);
    if (paragraph.column + 2 > indent) {
        fputc('\n', out);
        paragraph.column = 0;
    }
    add_words(&paragraph, entry->help);
    if (entry->fallback && *entry->fallback) {
        make_room(&paragraph, strlen("(default: )") + strlen(entry->fallback));
        fprintf(out, "(default: %s)", entry->fallback);
    }
    fputc('\n', out);
}

static void print_definition(FILE *out, const struct definition *definition) {
    char meaning[1024];
    definition_text(definition, meaning, sizeof meaning);
    struct option_row entry = {.name = definition->term, .help = meaning};
    print_entry(out, TERM_INDENT, "", &entry);
}

static void print_sentence(FILE *out, const char *text) {
    struct paragraph paragraph = {.out = out};
    char sentence[1024];
    bool ended = *text && strchr(".?", text[strlen(text) - 1]);
    snprintf(sentence, sizeof sentence, "%s%s", text, ended ? "" : ".");
    sentence[0] = (char)toupper((unsigned char)sentence[0]);
    add_words(&paragraph, sentence);
    fputc('\n', out);
}

void print_overview(FILE *out) {
    fputs("Usage: mercer COMMAND [ARGUMENTS] [OPTIONS]\n"
          "       mercer help [COMMAND]\n"
          "       mercer --version\n\n",
          out);
    print_sentence(out, program_summary);
    fputs("\nCommands:\n", out);
    struct command_row row;
    for (int64_t i = 0; command_row_at(i, &row); i++) {
        struct option_row entry = {.name = row.name, .argument = row.arguments, .help = row.help};
        print_entry(out, COMMAND_INDENT, "", &entry);
    }
    fputs("\nExit status:\n", out);
    for (const struct definition *status = exit_statuses; status->term; status++)
        print_definition(out, status);
    fputs("\n'mercer COMMAND --help' gives a command's options and an example.\n", out);
}

static bool uses_term(const struct command_row *command, const char *term) {
    struct option_row option;
    for (int64_t i = 0; option_at(command->name, i, &option); i++)
        if (strcmp(option.argument, term) == 0)
            return true;
    return strstr(command->arguments, term) != NULL;
}

void print_command_help(FILE *out, const struct command_row *command) {
    fprintf(out, "Usage: mercer %s %s [OPTIONS]\n\n", command->name, command->arguments);
    print_sentence(out, command->help);
    const char *group = "";
    struct option_row option;
    for (int64_t i = 0; option_at(command->name, i, &option); i++) {
        if (strcmp(option.group, group) != 0)
            fprintf(out, "\n%s:\n", option.group);
        group = option.group;
        print_entry(out, OPTION_INDENT, "--", &option);
    }
    const char *heading = "\nWhere:\n";
    for (const struct definition *term = notation; term->term; term++)
        if (uses_term(command, term->term)) {
            fputs(heading, out);
            heading = "";
            print_definition(out, term);
        }
    fprintf(out, "\nExample:\n  %s\n", command->example);
}
