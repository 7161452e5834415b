/* Prints the bash completion script, from the library's tables. */
#include "../tables.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* An empty answer makes bash complete file names. */
static const char script_end[] =
    "    esac\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        words=\"$commands help --help --version\"\n"
    "    elif [[ ${COMP_WORDS[1]} == help ]]; then\n"
    "        words=$commands\n"
    "    elif [[ $current != -* || -n $takes_value ]]; then\n"
    "        words=$values\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
    "}\n"
    "complete -o default -F _mercer mercer";

/* In an argument such as "K|all", the words are those that are no placeholders in capitals. */
static void put_values(const char *argument) {
    while (*argument) {
        size_t length = strcspn(argument, "|");
        if (!isupper((unsigned char)*argument))
            printf(" %.*s", (int)length, argument);
        argument += length;
        if (*argument == '|')
            argument++;
    }
}

static void put_command(const char *command) {
    struct option_row option;
    printf("    %s)\n        words='--help", command);
    for (int64_t i = 0; option_at(command, i, &option); i++)
        printf(" --%s", option.name);
    puts("'\n        case $previous in");
    for (int64_t i = 0; option_at(command, i, &option); i++)
        if (*option.argument) {
            printf("        --%s) takes_value=yes values='", option.name);
            put_values(option.argument);
            puts("' ;;");
        }
    puts("        esac\n        ;;");
}

int main(void) {
    struct command_row command;
    puts("# Bash completion for mercer, generated from its tables of commands and options.\n"
         "_mercer() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    local words='' values='' takes_value=''\n"
         "    [[ $current == = ]] && current=''\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}");
    fputs("    local commands='", stdout);
    for (int64_t i = 0; command_row_at(i, &command); i++)
        printf(" %s", command.name);
    puts("'\n    case ${COMP_WORDS[1]} in");
    for (int64_t i = 0; command_row_at(i, &command); i++)
        put_command(command.name);
    puts(script_end);
    return fflush(stdout) != 0 || ferror(stdout);
}
