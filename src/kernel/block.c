#include "kernel/block.h"

#include "kernel/derivative/adjoint.h"
#include "kernel/derivative/parameters.h"

#include <string.h>

/* The derivative by a period reads the features themselves. */
static int64_t features_kept(const struct kernel *kernel, const struct points *like) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (kernel->terms[t].embedding == EMBED_CIRCLE)
            return like->width;
    return 0;
}

static int64_t space_size(const struct kernel *kernel, int64_t count) {
    if (count > 0)
        return derivative_space(kernel);
    return kernel_tile_space(kernel);
}

static int64_t tiles_size(int64_t most, int64_t count) {
    return most > TILE ? (1 + count) * TILE_AREA : 0;
}

static struct packed_term allocate_term(struct pool *pool, const struct term *term, int64_t most) {
    if (term->family->metric == METRIC_LOOKUP)
        return (struct packed_term){.packing = PACK_LOOKUP, .indices = NEW(pool, most, int64_t)};
    return (struct packed_term){.packing = PACK_PANELS,
                                .panels = NEW(pool, padded(most) * term->width, double),
                                .norms = NEW(pool, padded(most), double)};
}

bool block_create(struct pool *pool, const struct kernel *kernel, const struct points *like,
                  int64_t most, int64_t count, double *const *parameters, struct block *block) {
    int64_t width = features_kept(kernel, like);
    double *features = NEW(pool, most * width, double);
    struct packed_term *terms = NEW(pool, kernel->term_count, struct packed_term);
    *block = (struct block){.kernel = kernel,
                            .count = count,
                            .parameters = parameters,
                            .matrices = NEW(pool, (1 + count) * padded(most) * most, double),
                            .points = NEW(pool, 1, struct packed),
                            .space = pool_reserve(pool, space_size(kernel, count), sizeof(double)),
                            .tiles = NEW(pool, tiles_size(most, count), double),
                            .features = features};
    if (!terms || !block->points)
        return false;
    *block->points = (struct packed){
        .kernel = kernel, .points = points_of_doubles(most, width, features), .terms = terms};
    for (int64_t t = 0; t < kernel->term_count; t++)
        terms[t] = allocate_term(pool, &kernel->terms[t], most);
    return pool->ctx->status == MERCER_OK;
}

double block_bytes(const struct kernel *kernel, const struct points *like, int64_t most,
                   int64_t count) {
    double per_place = (double)(1 + count) * (double)most + (double)features_kept(kernel, like);
    for (int64_t t = 0; t < kernel->term_count; t++) {
        per_place += 1;
        if (kernel->terms[t].family->metric != METRIC_LOOKUP)
            per_place += (double)kernel->terms[t].width;
    }
    return sizeof(double) * ((double)padded(most) * per_place +
                             (double)(space_size(kernel, count) + tiles_size(most, count)));
}

static void copy_term(const struct term *term, int64_t size, const struct packed_term *source,
                      const int64_t *rows, struct packed_term *own) {
    int64_t width = term->width;
    if (own->packing == PACK_LOOKUP) {
        for (int64_t i = 0; i < size; i++)
            own->indices[i] = source->indices[rows[i]];
        return;
    }
    for (int64_t i = 0; i < size; i++) {
        double *to = own->panels + panel_index(width, i, 0);
        if (source->packing == PACK_PANELS) {
            const double *from = source->panels + panel_index(width, rows[i], 0);
            for (int64_t k = 0; k < width; k++)
                to[k * PANEL] = from[k * PANEL];
        } else {
            const double *from = source->coordinates + rows[i] * width;
            for (int64_t k = 0; k < width; k++)
                to[k * PANEL] = from[k];
        }
    }
    if (term->family->jaccard)
        for (int64_t i = 0; i < size; i++)
            own->norms[i] = source->norms[rows[i]];
}

static void copy_features(const struct points *from, int64_t size, const int64_t *rows,
                          double *features) {
    for (int64_t i = 0; i < size; i++, features += from->width) {
        const double *values = point_values(from, rows[i], features);
        if (values != features)
            memcpy(features, values, (size_t)from->width * sizeof *features);
    }
}

struct block_source {
    struct packed packed;
};

struct block_source *block_source_create(struct pool *pool, const struct kernel *kernel,
                                         const struct points *points) {
    struct block_source *source = NEW(pool, 1, struct block_source);
    if (!source || !kernel_pack(pool, kernel, points, points->kind, &source->packed))
        return NULL;
    return source;
}

double *block_workspace(struct pool *pool, const struct kernel *kernel) {
    return kernel_workspace(pool, kernel, TILE, TILE).values;
}

void block_visit_lower(const struct block_source *source, double *workspace, tile_visitor *visit,
                       void *state) {
    const struct packed *points = &source->packed;
    int64_t count = points->points.count;
    double *own = thread_workspace(
        (struct tile_workspace){.values = workspace, .each = kernel_tile_space(points->kernel)});
    for (int64_t i = 0; i < count; i += TILE)
        for (int64_t j = 0; j <= i; j += TILE) {
            struct span span = span_at(i, count, j, count);
            struct tile tile = tile_of(span, own);
            kernel_tile(points, points, span, tile.values);
            visit(&tile, state);
        }
}

void block_select(struct block *block, int64_t size, const struct block_source *source,
                  const int64_t *rows) {
    const struct packed *from = &source->packed;
    const struct kernel *kernel = block->kernel;
    if (block->points->points.width > 0)
        copy_features(&from->points, size, rows, block->features);
    for (int64_t t = 0; t < kernel->term_count; t++)
        copy_term(&kernel->terms[t], size, &from->terms[t], rows, &block->points->terms[t]);
}

/* The tiles of all the matrices, one after another. */
static void evaluate_span(const struct block *block, struct span span, double *out) {
    struct point_tile tile = {.a = block->points, .b = block->points, .span = span};
    if (block->count > 0) {
        derivative_tiles(&tile, block->count, block->parameters, block->space, out);
    } else {
        kernel_tile(tile.a, tile.b, span, block->space);
        memcpy(out, block->space, (size_t)tile_area(&tile) * sizeof *out);
    }
}

static void copy_tiles(const struct block *block, struct span span, const double *tiles) {
    int64_t stride = padded(span.rows);
    for (int64_t m = 0; m <= block->count; m++)
        for (int64_t j = 0; j < span.columns; j++)
            memcpy(block->matrices + span.first_row +
                       (m * block->size + span.first_column + j) * block->stride,
                   tiles + (m * span.columns + j) * stride, (size_t)stride * sizeof(double));
}

void block_evaluate(struct block *block, int64_t size) {
    block->size = size;
    block->stride = padded(size);
    for (int64_t j = 0; j < size; j += TILE)
        for (int64_t i = 0; i < size; i += TILE) {
            struct span span = span_at(i, size, j, size);
            if (size <= TILE) { /* one tile is the whole matrix */
                evaluate_span(block, span, block->matrices);
            } else {
                evaluate_span(block, span, block->tiles);
                copy_tiles(block, span, block->tiles);
            }
        }
}

void block_evaluate_lower(struct block *block, int64_t size) {
    block->size = size;
    block->stride = padded(size);
    for (int64_t j = 0; j < size; j += PANEL)
        for (int64_t i = j; i < size; i += TILE) {
            struct span span = span_at(i, size, j, min64(j + PANEL, size));
            kernel_tile(block->points, block->points, span, block->space);
            copy_tiles(block, span, block->space);
        }
}
