/* A first row of numbers is usually data, but pandas names columns 0, 1, 2, and people name them
 * by years or wavelengths. */
#ifndef MERCER_IO_TEXT_LAYOUT_NUMERIC_NAMES_H
#define MERCER_IO_TEXT_LAYOUT_NUMERIC_NAMES_H

#include "io/text/layout/sample.h"

enum header_verdict { VERDICT_DATA, VERDICT_NAMES, VERDICT_UNCLEAR };

/* Judges record `top`, the first of a table of `columns` columns, by the rows below it. */
enum header_verdict numeric_names_judge(const struct sample *sample, int64_t top, int64_t columns,
                                        const struct source_settings *settings);

#endif
