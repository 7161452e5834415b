/* The groups of same(): their codes, and which of them a fit has seen. */
#ifndef MERCER_DATA_LOOKUP_GROUPS_H
#define MERCER_DATA_LOOKUP_GROUPS_H

#include "data/read/encode.h"

/* A column of one of the inputs; `field` is NULL where they have none. */
struct input_column {
    int file;
    struct field *field;
};

/* Not collective. The column that stands for an item of the schema. */
struct input_column binding_find(const struct binding *binding, int64_t item);

/* Collective. Writes each row's code. New rows are compared with the fitted groups. */
bool groups_find(struct binding *binding, const struct lookup *lookup, struct dataset *data,
                 double *codes);

/* Collective. Before encode_finish(): keeps the groups of the rows marked in `fit`. */
bool groups_remember(struct schema *schema, const struct binding *binding,
                     const struct layout *layout, const bool *fit);

#endif
