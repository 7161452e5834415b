/* The figures of the current run, by key. A dot nests a key ("test.rmse"). Set the same on every
 * rank. A number that is not finite is reported as null. Figures that are set while tuning are kept
 * apart, and never shown. */
#ifndef MERCER_CORE_REPORT_H
#define MERCER_CORE_REPORT_H

#include "core/context.h"

#include <jansson.h>

/* Empties the report and restarts the clocks. */
void report_reset(context *ctx);

void report_set(context *ctx, const char *key, json_t *stolen);
json_t *report_get(const context *ctx, const char *key);

void report_number(context *ctx, const char *key, double value);
void report_integer(context *ctx, const char *key, int64_t value);
void report_text(context *ctx, const char *key, const char *text);
void report_list(context *ctx, const char *key, const double *values, int64_t count);

/* A number for one target, a list for several. */
void report_per_target(context *ctx, const char *key, const double *values, int64_t count);

/* JSON from and to C values. Bytes that are not UTF-8 are read as Latin-1, and null as NaN. */
json_t *json_from_text(const char *text);
json_t *json_from_numbers(const double *values, int64_t count);
bool json_to_number(const json_t *item, double *value);
bool json_to_numbers(const json_t *list, double *values, int64_t count);

/* One of a list of numbers or truth values; a single one has index 0. */
bool json_item_number(const json_t *item, int64_t index, double *value);

#endif
