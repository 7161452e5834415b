/* From the rows of inputs to a dataset: the one path for training rows and test rows. It has two
 * steps, so that training can learn its levels and means in between. */
#ifndef MERCER_DATA_READ_ENCODE_H
#define MERCER_DATA_READ_ENCODE_H

#include "data/dataset.h"
#include "data/read/input.h"

enum notice { NOTICE_TARGET, NOTICE_ID, NOTICE_RECORD, NOTICE_COUNT };

enum label_kind { LABEL_LEVEL, LABEL_CLASS, LABEL_GROUP, LABEL_KIND_COUNT };

/* This rank's cells whose label no training row has. */
struct unseen_labels {
    int64_t count;
    char first[MESSAGE_SIZE];
};

/* Inputs whose rows pair by position, with their fields bound to a schema. */
struct binding {
    const struct schema *schema;
    struct input inputs[FILE_COUNT];
    enum missing_policy missing;
    bool training;
    bool exact_labels; /* else a label that is a level but for case or padding is refused */
    bool warned[NOTICE_COUNT];
    struct unseen_labels unseen[LABEL_KIND_COUNT];
    struct code_survey *surveys[FILE_COUNT]; /* see data/read/suspects.h */
    double *codes; /* of the rows at hand, a column per lookup; see data/lookup/codes.h */
};

/* Collective. For the rows of `data->layout`, the first of which on this rank is input row
 * `origin`: checks every cell, and fills in usable rows, lines, numeric targets, weights and
 * noise. A class is 0 or NaN for now. */
bool encode_check(struct binding *binding, int64_t origin, struct dataset *data);

/* Collective. Fills in the points, classes, folds, trend and ids, and empties the inputs. */
bool encode_finish(struct binding *binding, struct dataset *data);

/* A label in the cursor's row that no training row has. */
struct new_label {
    enum label_kind kind;
    const char *text;
    const char *twin; /* a training label that it equals but for case or padding, or NULL */
    const char *consequence;
};

/* Counts the label, or refuses it if it has a twin. */
bool binding_note_unseen(struct binding *binding, const struct cursor *cursor,
                         const struct field *field, struct new_label label);

/* Collective. After the last rows: warns of the labels that no training row has. */
void binding_warn_of_unseen(struct binding *binding);

/* Collective. Gives the lowest rank's `message`, if any has one, as a warning; but only once. */
void binding_warn(struct binding *binding, enum notice notice, char message[MESSAGE_SIZE]);

/* Such as "column 3 (age)", or a LIBSVM file's "index 7". */
struct column_text show_field(const struct input *input, const struct field *field);

/* Such as "train.csv, line 7, column 3 ('age')", for the cursor's row. */
struct place_text {
    char text[MESSAGE_SIZE / 2];
};
struct place_text show_place(const struct cursor *cursor, const struct field *field);

/* Are these rows read without notes and warnings? */
static inline bool binding_is_quiet(const struct binding *binding) {
    return binding->inputs[FILE_DATA].settings.quiet;
}

/* Has any input a field with this role? */
bool binding_has(const struct binding *binding, enum role role);

void binding_close(struct binding *binding);

/* Does a row of the dataset have any target? */
bool row_has_target(const struct dataset *data, int64_t row);

#endif
