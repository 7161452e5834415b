/* Delimited text as a source. */
#ifndef MERCER_IO_TEXT_TEXT_SOURCE_H
#define MERCER_IO_TEXT_TEXT_SOURCE_H

#include "io/source.h"
#include "io/text/text_input.h"

/* Takes over the input, even on failure. */
struct source *text_source_create(struct text_input *input, const struct source_settings *settings);

#endif
