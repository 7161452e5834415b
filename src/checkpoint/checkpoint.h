/* Checkpoints. A fit is a sequence of stages: factorisations, solves and searches. Each is known by
 * a key that describes its problem, finds what an earlier launch saved under that key, and offers
 * its own progress, which progress_step() writes when it is time. Collective unless marked. */
#ifndef MERCER_CHECKPOINT_CHECKPOINT_H
#define MERCER_CHECKPOINT_CHECKPOINT_H

#include "checkpoint/store.h"
#include "core/layout.h"

struct checkpoint_settings {
    const char *directory;
    double interval; /* seconds; 0 for the default, which also bounds the share of the time */
    double deadline; /* by wall_seconds(); infinite for none */
    double margin;   /* seconds to leave before it, for ending the run */
};

/* Sets `ctx->checkpoint`. Close it even after a failure. */
bool checkpoint_open(context *ctx, const struct checkpoint_settings *settings);

/* A run that is `finished` has its files removed. Harmless without a checkpoint. */
void checkpoint_close(context *ctx, bool finished);

/* Not collective. */
struct store *checkpoint_store(const context *ctx);

/* Not collective. The operations that loading factors has spared this launch. */
double checkpoint_spared_flops(const context *ctx);

/* Not collective. Would stage_begin() give a stage? If not, its key need not be computed. */
bool checkpoint_active(const context *ctx);

/* Not collective. Is any stage with this label saved? */
bool checkpoint_has_label(const context *ctx, const char *label);

enum { KEY_FIGURES = 8 };

/* What is computed across ranks differs in its last bits between rank counts. So a key has a label
 * that must be equal, and figures that must each agree to within their slack. */
struct stage_key {
    const char *kind;
    char label[96];
    int count;
    double figures[KEY_FIGURES], slacks[KEY_FIGURES];
};

/* Adds a random projection of an array over the layout, or of none for NULL. */
void key_add_array(context *ctx, struct stage_key *key, const struct layout *layout,
                   int64_t columns, const double *values, double tolerance);

struct stage {
    struct pool pool; /* lasts as long as the stage */
    json_t *entry;    /* its record in the manifest, to which it may add fields */
    json_t *parts;    /* the record's data files; not empty if an earlier launch saved any */

    /* Set by the owner. */
    const char *phase; /* the name in progress_step() under which it saves */
    bool exclusive;    /* nothing that runs within it is a stage */
    bool encloses;     /* the stages that begin within it are found again only within it */
    int most_kept;     /* of its kind, on disk; 0 for no limit */
    double unsaved;    /* bytes, over all ranks */
    bool (*write)(struct stage *stage, double most_bytes); /* lowers `unsaved` */
    void *state;

    /* Private. */
    bool held;    /* by stage_hold() */
    size_t order; /* among the stages that this launch has begun */
    struct stage *older, *newer;
};

/* NULL where nothing is being saved, which all of the following take. */
struct stage *stage_begin(context *ctx, const struct stage_key *key);

/* Says that saved work has been taken up. */
void stage_resumed(struct stage *stage, double spared_flops, const char *what);

/* Ends it, and leaves what has been saved. */
void stage_end(struct stage *stage);

/* Keeps a finished stage until the next checkpoint has written it, and then ends it. Its state must
 * lie in its pool. It takes the place of the stages that began within it. */
void stage_hold(struct stage *stage);

/* The safe point of a stage whose unsaved work cannot be written later. */
bool stage_last_step(struct stage *stage);

/* A stage whose state is one array over a layout. */

/* Not collective. How many columns were saved, or 0. */
int64_t stage_saved_columns(const struct stage *stage);

bool stage_load(struct stage *stage, const struct layout *layout, int64_t columns, double *values);

/* For a stage that has more: writes the part that stage_load() reads, which goes first among its
 * parts. Returns the listing; NULL on failure. */
json_t *array_write(context *ctx, const struct layout *layout, int64_t columns,
                    const double *values);

/* Not collective. The values are borrowed, and replace those saved before. */
void stage_offer(struct stage *stage, const struct layout *layout, int64_t columns,
                 const double *values);

/* Holds the stage with a copy of the values, or just ends it if there is no room for one. */
void stage_finish(struct stage *stage, const struct layout *layout, int64_t columns,
                  const double *values);

#endif
