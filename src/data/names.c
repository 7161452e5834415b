#include "data/names.h"

#include "core/text/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct name_entry {
    const char *name;
    int64_t column;
};

struct column_text header_show(const struct header *header, int64_t column) {
    struct column_text shown;
    if (header->names && *header->names[column])
        snprintf(shown.text, sizeof shown.text, "column %lld (%.120s)", (long long)column + 1,
                 header->names[column]);
    else
        snprintf(shown.text, sizeof shown.text, "column %lld", (long long)column + 1);
    return shown;
}

struct column_text header_option(const struct header *header, int64_t column) {
    struct column_text shown;
    const char *name = header->names ? header->names[column] : "";
    size_t plain = 0;
    while (isalnum((unsigned char)name[plain]) || name[plain] == '_' || name[plain] == '.')
        plain++;
    if (isalpha((unsigned char)*name) && !name[plain] && plain < sizeof shown.text)
        snprintf(shown.text, sizeof shown.text, "%s", name);
    else if (isdigit((unsigned char)*name))
        snprintf(shown.text, sizeof shown.text, "%lld-%lld", (long long)column + 1,
                 (long long)column + 1);
    else
        snprintf(shown.text, sizeof shown.text, "%lld", (long long)column + 1);
    return shown;
}

static size_t trim(const char **text) {
    *text += strspn(*text, " \t");
    size_t length = strlen(*text);
    while (length > 0 && strchr(" \t", (*text)[length - 1]))
        length--;
    return length;
}

int name_folded_byte(const char *text, size_t at) {
    int byte = (unsigned char)text[at];
    bool accented = at > 0 && (unsigned char)text[at - 1] == 0xC3 && byte >= 0x80 && byte <= 0x9E &&
                    byte != 0x97;
    if (accented || (byte >= 'A' && byte <= 'Z'))
        return byte + ('a' - 'A');
    return byte;
}

static int compare_loosely(const void *left, const void *right) {
    const char *a = ((const struct name_entry *)left)->name;
    const char *b = ((const struct name_entry *)right)->name;
    size_t a_length = trim(&a);
    size_t b_length = trim(&b);
    size_t shared = a_length < b_length ? a_length : b_length;
    for (size_t i = 0; i < shared; i++)
        if (name_folded_byte(a, i) != name_folded_byte(b, i))
            return name_folded_byte(a, i) - name_folded_byte(b, i);
    return (a_length > b_length) - (a_length < b_length);
}

/* Refines the loose order, so that one sorted list serves both searches. */
static int compare_exactly(const void *left, const void *right) {
    int order = compare_loosely(left, right);
    if (order != 0)
        return order;
    return strcmp(((const struct name_entry *)left)->name,
                  ((const struct name_entry *)right)->name);
}

bool name_index_create(struct pool *pool, const struct header *header, struct name_index *index) {
    index->count = header->names ? header->count : 0;
    index->entries = NEW(pool, index->count, struct name_entry);
    if (!index->entries)
        return false;
    for (int64_t i = 0; i < index->count; i++)
        index->entries[i] = (struct name_entry){.name = header->names[i], .column = i};
    qsort(index->entries, (size_t)index->count, sizeof *index->entries, compare_exactly);
    return true;
}

int64_t name_find(const struct name_index *index, const char *name, bool exact) {
    int (*compare)(const void *, const void *) = exact ? compare_exactly : compare_loosely;
    struct name_entry key = {.name = name};
    const struct name_entry *first = index->entries;
    const struct name_entry *found =
        bsearch(&key, first, (size_t)index->count, sizeof key, compare);
    if (!found)
        return NAME_ABSENT;
    if ((found > first && compare(&key, found - 1) == 0) ||
        (found + 1 < first + index->count && compare(&key, found + 1) == 0))
        return NAME_REPEATED;
    return found->column;
}

bool names_alike(const char *a, const char *b) {
    return compare_loosely(&(struct name_entry){.name = a}, &(struct name_entry){.name = b}) == 0;
}

/* A word is a run of letters, and a capital after a small letter starts another. */
static size_t word_length(const unsigned char *text) {
    size_t length = 1;
    while (isalpha(text[0]) && isalpha(text[length])) {
        if (islower(text[length - 1]) && isupper(text[length]))
            break;
        length++;
    }
    return length;
}

bool name_has_word(const char *name, const char *const *words) {
    while (*name) {
        size_t length = word_length((const unsigned char *)name);
        for (const char *const *word = words; *word; word++)
            if (strlen(*word) == length && strncasecmp(name, *word, length) == 0)
                return true;
        name += length;
    }
    return false;
}

const char *name_suggest(const struct header *header, const char *word) {
    if (!header->names)
        return NULL;
    struct suggestion suggestion = {.word = word};
    for (int64_t i = 0; i < header->count; i++)
        suggestion_consider(&suggestion, header->names[i]);
    return suggestion.best;
}

struct advice_text name_advice(const char *close, const char *cure) {
    struct advice_text advice;
    if (close)
        snprintf(advice.text, sizeof advice.text, "did you mean '%s'?", close);
    else
        snprintf(advice.text, sizeof advice.text, "%s", cure);
    return advice;
}

bool catalogue_add(struct pool *pool, struct catalogue *catalogue, const struct header *header,
                   int64_t offset) {
    struct catalogue_file *file = &catalogue->files[catalogue->count++];
    *file = (struct catalogue_file){.header = header, .offset = offset};
    catalogue->end = max64(catalogue->end, offset + header->count);
    return name_index_create(pool, header, &file->index);
}

static int64_t catalogue_find(const struct catalogue *catalogue, const char *name) {
    for (int exact = 1; exact >= 0; exact--)
        for (int i = 0; i < catalogue->count; i++) {
            int64_t column = name_find(&catalogue->files[i].index, name, exact);
            if (column == NAME_REPEATED)
                return NAME_REPEATED;
            if (column != NAME_ABSENT)
                return column + catalogue->files[i].offset;
        }
    return NAME_ABSENT;
}

struct picker {
    context *ctx;
    const struct catalogue *catalogue;
    const char *what;
    bool *taken;
    struct picks *picks;
};

static bool take(struct picker *picker, int64_t column) {
    if (!picker->taken[column])
        picker->picks->columns[picker->picks->count++] = column;
    picker->taken[column] = true;
    return true;
}

static bool read_digits(const char **text, long long *number) {
    *text += strspn(*text, " ");
    size_t digits = strspn(*text, "0123456789");
    *number = strtoll(*text, NULL, 10);
    *text += digits;
    *text += strspn(*text, " ");
    return digits > 0;
}

/* "3" or "2-5". */
static bool read_range(const char *item, long long *first, long long *last) {
    if (!read_digits(&item, first))
        return false;
    *last = *first;
    if (*item != '-')
        return !*item;
    item++;
    return read_digits(&item, last) && !*item;
}

static bool take_range(struct picker *picker, const char *item, long long first, long long last) {
    const struct catalogue_file *file = &picker->catalogue->files[0];
    if (first > last)
        return fail(picker->ctx, MERCER_ERROR_USAGE,
                    "%s: the range %s runs backwards; write %lld-%lld", picker->what, item, last,
                    first);
    if (first < 1 || last > file->header->count)
        return fail(picker->ctx, MERCER_ERROR_USAGE,
                    "%s: there is no column %lld; %s has %lld to choose from, numbered from 1",
                    picker->what, first < 1 ? first : last, file->header->file,
                    (long long)file->header->count);
    for (int64_t column = first - 1; column < last; column++)
        take(picker, file->offset + column);
    return true;
}

static bool refuse_name(const struct picker *picker, const char *name) {
    const struct catalogue *catalogue = picker->catalogue;
    const struct header *first = catalogue->files[0].header;
    const struct header *last = catalogue->files[catalogue->count - 1].header;
    const char *close = name_suggest(first, name);
    if (!close && last != first)
        close = name_suggest(last, name);
    const char *cure = "give a name from the header, or a number";
    if (!first->names && !last->names)
        cure = "there is no header, so give a number, or say --header yes";
    struct advice_text advice = name_advice(close, cure);
    if (last == first)
        return fail(picker->ctx, MERCER_ERROR_USAGE, "%s: no column is named '%s' in %s; %s",
                    picker->what, name, first->file, advice.text);
    return fail(picker->ctx, MERCER_ERROR_USAGE, "%s: no column is named '%s' in %s or %s; %s",
                picker->what, name, first->file, last->file, advice.text);
}

static bool take_item(struct picker *picker, const char *item, bool quoted) {
    const struct catalogue_file *numbered = &picker->catalogue->files[0];
    long long first = 0;
    long long last = 0;
    bool range = !quoted && read_range(item, &first, &last);
    int64_t column = catalogue_find(picker->catalogue, item);
    bool is_position = range && first >= 1 && last <= numbered->header->count;
    bool is_same = first == last && column == numbered->offset + first - 1;
    if (column >= 0 && is_position && !is_same && !picker->catalogue->names_win)
        return fail(picker->ctx, MERCER_ERROR_USAGE,
                    "%s: %s is the name of one column and the position of another; for the name "
                    "write \"%s\" with its double quotes, and for a position a range such as "
                    "%lld-%lld",
                    picker->what, item, item, first, first);
    if (column >= 0)
        return take(picker, column);
    if (range)
        return take_range(picker, item, first, last);
    if (column == NAME_REPEATED)
        return fail(picker->ctx, MERCER_ERROR_USAGE,
                    "%s: several columns are named '%s'; give the number of the one you mean",
                    picker->what, item);
    return refuse_name(picker, item);
}

/* Cuts the next item off the list, which becomes NULL after the last. */
static char *next_item(char **list, bool *quoted) {
    char *item = *list + strspn(*list, " \t");
    char *close = *item == '"' ? strchr(item + 1, '"') : NULL;
    *quoted = false;
    if (close) {
        char after = close[1 + strspn(close + 1, " \t")];
        *quoted = after == ',' || after == '\0';
    }
    char *comma = strchr(*quoted ? close : item, ',');
    *list = comma ? comma + 1 : NULL;
    if (*quoted) {
        *close = '\0';
        return item + 1;
    }
    if (comma)
        *comma = '\0';
    const char *start = item;
    item[trim(&start)] = '\0';
    return item;
}

bool catalogue_pick(struct pool *pool, const struct catalogue *catalogue, const char *what,
                    const char *cols, struct picks *picks) {
    *picks = (struct picks){.columns = NEW(pool, catalogue->end, int64_t)};
    struct picker picker = {.ctx = pool->ctx,
                            .catalogue = catalogue,
                            .what = what,
                            .taken = NEW(pool, catalogue->end, bool),
                            .picks = picks};
    char *list = pool_format(pool, "%s", cols);
    if (!picks->columns || !picker.taken || !list)
        return false;
    if (strchr(cols, ',') && catalogue_find(catalogue, cols) >= 0)
        return take_item(&picker, cols, true);
    while (list) {
        bool quoted = false;
        const char *item = next_item(&list, &quoted);
        if (!*item)
            return fail(pool->ctx, MERCER_ERROR_USAGE,
                        "%s: '%s' has an empty item; list names, numbers and ranges with single "
                        "commas between them",
                        what, cols);
        if (!take_item(&picker, item, quoted))
            return false;
    }
    return true;
}
