#include "request.h"

#include "tables.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 3, 4))) static void
refuse(struct request *request, mercer_status status, const char *format, ...) {
    if (request->status != MERCER_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    char text[sizeof request->message];
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* The library escapes its own messages. These quote options, which are plain ASCII. */
    size_t used = 0;
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        size_t room = sizeof request->message - used;
        if (room < sizeof "\\xff")
            break;
        if (*c < ' ' || *c > '~')
            used += (size_t)snprintf(request->message + used, room, "\\x%02x", *c);
        else
            used += (size_t)snprintf(request->message + used, room, "%c", *c);
    }
    request->status = status;
}

static bool is(const char *word, const char *other) {
    return strcmp(word, other) == 0;
}

bool request_has(const struct request *request, const char *option) {
    for (int i = 0; i < request->setting_count; i++)
        if (is(request->settings[i].name, option))
            return true;
    return false;
}

/* Does the word, past its dashes and up to any '=', name an option of the command? */
static bool find_option(const struct request *request, const char *name, struct option_row *row) {
    return option_named(request->command, name, strcspn(name, "="), row);
}

/* Values may start with dashes, but one that spells an option shows that the value was forgotten.
 */
static bool can_be_value(const struct request *request, const char *word) {
    if (!word || is(word, "--help"))
        return false;
    struct option_row row;
    return strncmp(word, "--", 2) != 0 || !find_option(request, word + 2, &row);
}

/* Takes "name" or "name=value", and returns whether it took the `next` word as well. */
static bool add_setting(struct request *request, const char *word, const char *next) {
    struct option_row row;
    bool known = find_option(request, word, &row);
    const char *equals = strchr(word, '=');
    bool takes_next = known && !equals && *row.argument && can_be_value(request, next);

    if (known && request_has(request, row.name)) {
        const char *cure = "keep the one you mean";
        if (is(row.argument, "COLS") || is(row.argument, "LIST|none"))
            cure = "give it once, with commas between its items";
        refuse(request, MERCER_ERROR_USAGE, "--%s is given twice; %s", row.name, cure);
    }
    struct setting setting = {.name = strndup(word, strcspn(word, "="))};
    if (equals)
        setting.value = equals + 1;
    else if (takes_next)
        setting.value = next;
    if (setting.name)
        request->settings[request->setting_count++] = setting;
    else
        refuse(request, MERCER_ERROR_RESOURCE, "out of memory");
    return takes_next;
}

static void refuse_one_dash(struct request *request, const char *word) {
    struct option_row row;
    if (find_option(request, word + 1, &row))
        refuse(request, MERCER_ERROR_USAGE, "unknown option %s; did you mean --%s?", word,
               row.name);
    else
        refuse(request, MERCER_ERROR_USAGE,
               "unknown option %s; options start with two dashes, and a file of that name is ./%s",
               word, word);
}

static void parse_words(struct request *request, char **word) {
    bool options_ended = false;
    for (; *word; word++) {
        if (options_ended || **word != '-' || is(*word, "-"))
            request->arguments[request->argument_count++] = *word;
        else if (is(*word, "--"))
            options_ended = true;
        else if (is(*word, "--help") || is(*word, "-h"))
            request->action = ACTION_HELP;
        else if (is(*word, "--version"))
            request->action = ACTION_VERSION;
        else if (!request->command)
            refuse(request, MERCER_ERROR_USAGE,
                   "the command comes before %s, as in 'mercer krr DATA --lambda 1'", *word);
        else if ((*word)[1] != '-')
            refuse_one_dash(request, *word);
        else if (add_setting(request, *word + 2, word[1]))
            word++;
    }
}

void request_parse(struct request *request, int word_count, char **words) {
    *request = (struct request){
        .settings = calloc((size_t)word_count + 1, sizeof *request->settings),
        .arguments = calloc((size_t)word_count + 1, sizeof *request->arguments),
    };
    if (!request->settings || !request->arguments) {
        refuse(request, MERCER_ERROR_RESOURCE, "out of memory");
        return;
    }
    if (word_count > 0 && is(*words, "help")) {
        request->action = ACTION_HELP;
        words++;
    } else if (word_count > 0 && **words != '-') {
        request->command = *words++;
    }
    if (word_count > 0)
        parse_words(request, words);
    if (request->action == ACTION_HELP && !request->command)
        request->command = request->arguments[0];
    if (request->action != ACTION_RUN)
        request->status = MERCER_OK;
    else if (!request->command)
        refuse(request, MERCER_ERROR_USAGE, "no command was given; see 'mercer --help'");
}

void request_release(struct request *request) {
    for (int i = 0; i < request->setting_count; i++)
        free(request->settings[i].name);
    free(request->settings);
    free((void *)request->arguments);
}
