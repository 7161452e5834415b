/* A schema's lookups as a model file keeps them. docs/data.md describes the keys. */
#ifndef MERCER_DATA_LOOKUP_JSON_H
#define MERCER_DATA_LOOKUP_JSON_H

#include "data/schema.h"

/* NULL on failure. */
json_t *lookups_to_json(const struct schema *schema);

/* Once the columns are known. False for a damaged list; NULL is an empty one. */
bool lookups_from_json(const json_t *list, struct schema *schema);

#endif
