/* What the process holds, counted where it is allocated, so that no job can pass its budget by a
 * formula that forgot something. The ranks of a node keep their counts in one shared page. All but
 * opening and closing may be called from any thread. */
#ifndef MERCER_CORE_LEDGER_H
#define MERCER_CORE_LEDGER_H

#include "core/context.h"

/* What an allocation will keep resident, and the addresses that it takes. */
struct charge {
    int64_t resident, mapped;
};

/* Collective. Starts counting against the context's budget, from what the process holds now. */
void ledger_open(context *ctx);
void ledger_close(context *ctx);

/* False, and nothing is counted, if that would pass the budget or a limit on addresses. That is an
 * error of the context only if the memory is `required`. */
bool ledger_add(context *ctx, struct charge charge, bool required);
void ledger_remove(struct charge charge);

/* For memory that comes from elsewhere than a pool, and is counted once it is resident. */
bool ledger_allows(context *ctx, double bytes);

/* This process's bytes, those that it has allocated and not yet touched included. */
double ledger_held(const context *ctx);

/* The same with `more`, which the caller cannot do without. */
double ledger_claim(const context *ctx, double more);

/* The most that this process has held or claimed since the ledger was opened. */
double ledger_largest_claim(void);

/* The addresses that this process may still map; infinite without a limit. */
double ledger_address_room(const context *ctx);

/* Fails the context unless there is room for so many more. */
bool ledger_require_addresses(context *ctx, double bytes);

#endif
