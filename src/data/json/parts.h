/* What the writer and the readers of a schema's JSON share. */
#ifndef MERCER_DATA_JSON_PARTS_H
#define MERCER_DATA_JSON_PARTS_H

#include "data/columns.h"

/* The key of the header of FILE_DATA or FILE_TARGETS. */
static inline const char *file_key(int file) {
    return file == FILE_DATA ? "data" : "target_file";
}

/* Copies of the texts in a list. NULL unless it has `count` of them. */
const char **texts_from_json(struct pool *pool, const json_t *list, int64_t count);

/* Once the columns are known. False for a damaged list; NULL is an empty one. */
bool lookups_from_json(const json_t *list, struct schema *schema);

#endif
