/* LIBSVM's sparse text: a label, then index:value pairs, on each line. */
#ifndef MERCER_IO_TEXT_LIBSVM_H
#define MERCER_IO_TEXT_LIBSVM_H

#include "io/source.h"
#include "io/text/text_input.h"

/* Judges by the first line that has more than a label. Consumes nothing. */
bool libsvm_recognise(const struct text_input *input);

/* Takes over the input, even on failure. */
struct source *libsvm_source_create(struct text_input *input);

/* The precomputed form, as a dense table with the label last. Takes over the input likewise. */
struct source *libsvm_kernel_create(struct text_input *input, enum source_content content);

/* A table of one column, from a label or nothing on each line. Takes over the text likewise. */
struct source *libsvm_labels_create(const char *name, struct buffer *lines);

#endif
