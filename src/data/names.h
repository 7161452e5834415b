/* Finding columns: by name, and by the COLS that users type. Nothing here is collective. */
#ifndef MERCER_DATA_NAMES_H
#define MERCER_DATA_NAMES_H

#include "core/memory/pool.h"

struct header {
    const char *file; /* for messages */
    int64_t count;
    const char **names; /* NULL without a header */
    bool row_labels;    /* column 0 holds the unnamed row labels of pandas or R */
};

/* Such as "column 3 ('age')", by value so that it can be a printf argument. */
struct column_text {
    char text[160];
};
struct column_text header_show(const struct header *header, int64_t column);

/* How advice names the column in an option: by a name that a shell leaves alone, or by position. */
struct column_text header_option(const struct header *header, int64_t column);

enum { NAME_ABSENT = -1, NAME_REPEATED = -2 };

struct name_index {
    int64_t count;
    struct name_entry *entries;
};

bool name_index_create(struct pool *pool, const struct header *header, struct name_index *index);

/* The column of that name; unless `exact`, letter case and padding are ignored. */
int64_t name_find(const struct name_index *index, const char *name, bool exact);

/* Byte `at` of UTF-8 text, with ASCII and Latin-1 capitals lowered whatever the locale. */
int name_folded_byte(const char *text, size_t at);

/* Are they the same but for letter case and padding? */
bool names_alike(const char *a, const char *b);

/* Is a word of the name, as in "Lat_deg" or "decimalLatitude", in this NULL-ended list? */
bool name_has_word(const char *name, const char *const *words);

/* The name that `word` is most likely a slip for, or NULL. */
const char *name_suggest(const struct header *header, const char *word);

/* The end of a message: "did you mean 'age'?" if there is a `close` name, and else the cure. */
struct advice_text {
    char text[MESSAGE_SIZE];
};
struct advice_text name_advice(const char *close, const char *cure);

/* The files in which COLS are looked for, in order. Numbers count the first one's columns. */
struct catalogue {
    int count;
    int64_t end; /* above every result */
    /* Is "3" the column of that name? If not, it is refused unless that is also the third. */
    bool names_win;
    struct catalogue_file {
        const struct header *header;
        int64_t offset; /* added to this file's 0-based columns in results */
        struct name_index index;
    } files[2];
};

bool catalogue_add(struct pool *pool, struct catalogue *catalogue, const struct header *header,
                   int64_t offset);

struct picks {
    int64_t count;
    int64_t *columns; /* in the order listed, each once */
};

static inline bool picks_contain(const struct picks *picks, int64_t column) {
    for (int64_t i = 0; i < picks->count; i++)
        if (picks->columns[i] == column)
            return true;
    return false;
}

/* `what` names the option in messages. Fails with MERCER_ERROR_USAGE. */
bool catalogue_pick(struct pool *pool, const struct catalogue *catalogue, const char *what,
                    const char *cols, struct picks *picks);

#endif
