#include "data/read/pairing.h"

#include "core/collective.h"
#include "core/random.h"

#include <string.h>

/* Equal sums of hashes show the same labels without bringing them together. */
static bool is_shuffle(struct input *data, struct input *targets, const struct field *id) {
    context *ctx = data->pool.ctx;
    struct cursor left = {.input = data};
    struct cursor right = {.input = targets};
    uint64_t balance = 0;
    bool differ = false;
    for (int64_t row = 0; row < data->chunks.rows; row++) {
        cursor_advance(&left);
        cursor_advance(&right);
        const char *label = left.texts[data->fields[0].slot];
        if (strcmp(label, right.texts[id->slot]) != 0) {
            differ = true;
            balance += random_stream(0, label) - random_stream(0, right.texts[id->slot]);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, &balance, 1, MPI_UINT64_T, MPI_SUM, ctx->comm);
    return any_across(ctx, differ) && balance == 0;
}

void pairing_check(struct input *data, struct input *targets) {
    if (!data->header.row_labels || !data->fields[0].text)
        return;
    for (int64_t i = 0; i < targets->header.count; i++) {
        const struct field *field = &targets->fields[i];
        if (field->text && field->column->role == ROLE_DROP && is_shuffle(data, targets, field))
            warning(data->pool.ctx,
                    "%s, %s, has the row labels of %s in another order, but rows pair by "
                    "position; sort one file to match the other",
                    targets->header.file, header_show(&targets->header, i).text, data->header.file);
    }
}
