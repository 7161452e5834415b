/* The figures that every run reports, and the report's file. */
#ifndef MERCER_COMMANDS_SUMMARY_H
#define MERCER_COMMANDS_SUMMARY_H

#include "linalg/grid.h"
#include "model/model.h"

/* The ending of a noun that follows the count. */
static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* Empties the report, and gives it the keys that are always there. */
void summary_begin(const options *opts);

/* Sets `n`, `d`, `block` and `kernel`. */
void summary_describe(const model *m, struct placement place, int64_t rows);

/* Collective. Adds time and memory, notes them if the run read anything, and writes --report. */
bool summary_finish(const options *opts);

#endif
