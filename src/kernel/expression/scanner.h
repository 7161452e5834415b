/* The tokens of a kernel expression. Each reader skips the spaces before its token. */
#ifndef MERCER_KERNEL_EXPRESSION_SCANNER_H
#define MERCER_KERNEL_EXPRESSION_SCANNER_H

#include "core/memory/pool.h"

enum { SCANNED_NAME_SIZE = 64 };

struct scanner {
    struct pool *pool; /* for texts, and for errors */
    const char *text;
    const char *at;
};

/* Fails with an excerpt of the text, and a caret under `place`. */
bool scan_refuse(const struct scanner *in, const char *place, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Returns where the next token starts. */
const char *scan_spaces(struct scanner *in);

/* Each takes its token if that comes next, and says whether it did. Names come in lower case. */
bool scan_symbol(struct scanner *in, char symbol);
bool scan_name(struct scanner *in, char name[SCANNED_NAME_SIZE]);
bool scan_keyword(struct scanner *in, const char *keyword);

/* The rest fail without their token. */
bool expect_symbol(struct scanner *in, char symbol);
bool expect_number(struct scanner *in, double *value);

/* Between quotes, where a quote is doubled; or up to a comma or the term's closing bracket. */
const char *expect_text(struct scanner *in);

/* The COLS of [COLS]. */
const char *expect_columns(struct scanner *in);

#endif
