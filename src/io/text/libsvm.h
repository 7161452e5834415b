/* LIBSVM's sparse text: a label, then index:value pairs, on each line. */
#ifndef MERCER_IO_TEXT_LIBSVM_H
#define MERCER_IO_TEXT_LIBSVM_H

#include "io/source.h"
#include "io/text/text_input.h"

/* Judges by the first line that has more than a label. Consumes nothing. */
bool libsvm_recognise(const struct text_input *input);

/* Takes over the input, even on failure. */
struct source *libsvm_source_create(struct text_input *input);

#endif
