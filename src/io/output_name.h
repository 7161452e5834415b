/* An output's name must not promise another format than the one that is written. */
#ifndef MERCER_IO_OUTPUT_NAME_H
#define MERCER_IO_OUTPUT_NAME_H

#include "core/context.h"

/* `option` is the one that names the output, without its dashes. Not collective. */
bool output_name_check(context *ctx, const char *option, const char *path);

#endif
