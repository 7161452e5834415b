/* ISO 8601 dates and times. */
#ifndef MERCER_IO_TEXT_DATE_H
#define MERCER_IO_TEXT_DATE_H

#include <stdbool.h>

/* Reads all of the text as days since 1970-01-01 in UTC, which a time without a zone is taken to
 * be in. It may be 2024-01, 2024-01-31, 2024-01-31T12:30:15.5+01:00 or 20240131T123015Z; a time
 * may stop at its hours or minutes, and may follow a space. */
bool date_read(const char *text, const char *end, double *days);

/* Is it a date in words, such as 31-Jan-2024, Jan-24 or January 31, 2024? */
bool date_names_month(const char *text, const char *end);

#endif
