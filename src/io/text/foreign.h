/* Text that is known to be no table. */
#ifndef MERCER_IO_TEXT_FOREIGN_H
#define MERCER_IO_TEXT_FOREIGN_H

#include "io/text/text_input.h"

/* Fails, naming the format and a way to convert it. Consumes nothing. */
bool foreign_refuse(const struct text_input *input);

#endif
