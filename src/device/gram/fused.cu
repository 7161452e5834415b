/* K v with nothing stored. fused.c defines, ahead of this file:
 *   REAL        float or double
 *   WIDTH       the coordinates of a point, over all terms
 *   ROWS        the points that a thread keeps in registers
 *   VECTORS     the columns of v
 *   SYMMETRIC   1 if each pair of points is to serve both triangles
 *   EXPRESSION  the kernel, in terms of TERM() and NUMBER() */
#include "device/gram/scalars.cu"

enum { TILE = FUSED_THREADS * ROWS, WARP = 32, WARPS = FUSED_THREADS / WARP, CHUNK = 64 };

/* Passed by value, so that each is an operand from constant memory and takes no register. */
struct parameters {
    REAL values[FUSED_PARAMETERS];
};

/* A term whose coordinates start at FIRST, and its parameters at AT. The coordinates of floats
 * carry the scale and the weights. */
template <int METRIC, int SHAPE, int FIRST, int COUNT, bool WEIGHTED, bool JACCARD, int AT>
INLINE REAL term(const REAL *x, const REAL *z, const parameters &p, const matern_table *table) {
    const bool scaled = sizeof(REAL) == sizeof(float);
    REAL s = metric_start(METRIC);
    UNROLL for (int k = 0; k < COUNT; k++) {
        REAL weight = WEIGHTED && !scaled ? p.values[AT + TERM_WEIGHTS + k] : 1;
        s = metric_step(METRIC, s, x[FIRST + k], z[FIRST + k], weight);
    }
    if (JACCARD)
        s = to_jaccard(s, x[FIRST + COUNT] + z[FIRST + COUNT]);
    if (!scaled)
        s = s * p.values[AT + TERM_SCALE] + p.values[AT + TERM_OFFSET];
    return shape_value(SHAPE, s, p.values[AT + TERM_POWER], table);
}

#define TERM(table, ...) term<__VA_ARGS__>(x, z, p, tables + (table))
#define NUMBER(at) p.values[at]

INLINE REAL entry(const REAL *x, const REAL *z, const parameters &p, const matern_table *tables) {
    return EXPRESSION;
}

/* Points, and v over them. A point past the last is the last again, with zeros for v. */
struct side {
    const REAL *points;
    integer count, stride;
    const double *v;
    integer v_stride;
    double unit;

    REAL coordinate(integer i, int k) const {
        return points[(i < count ? i : count - 1) + k * stride];
    }

    REAL weight(integer i, int c) const {
        return i < count ? (REAL)(unit * v[i + c * v_stride]) : 0;
    }
};

struct own_rows {
    REAL points[ROWS][WIDTH + 1], weights[ROWS][VECTORS], sums[ROWS][VECTORS];
};

/* 32 columns of a chunk against the thread's rows. Where columns have sums too, the lanes of a warp
 * walk them in rotation, and each hands a column's sums on to the lane that takes it next. So a
 * lane ends with those of its own column, in `passed`. */
INLINE void visit_columns(own_rows &own, const REAL (*chunk)[CHUNK], int first, const parameters &p,
                          const matern_table *tables, REAL passed[VECTORS]) {
    const int lane = threadIdx.x % WARP;
#pragma unroll 2
    for (int step = 0; step < WARP; step++) {
        const int j = first + (SYMMETRIC ? (lane + step) % WARP : step);
        REAL z[WIDTH + VECTORS];
        UNROLL for (int k = 0; k < WIDTH + VECTORS; k++) {
            z[k] = chunk[k][j];
        }
        UNROLL for (int r = 0; r < ROWS; r++) {
            const REAL value = entry(own.points[r], z, p, tables);
            UNROLL for (int c = 0; c < VECTORS; c++) {
                own.sums[r][c] += value * z[WIDTH + c];
                if (SYMMETRIC)
                    passed[c] += value * own.weights[r][c];
            }
        }
        UNROLL for (int c = 0; SYMMETRIC && c < VECTORS; c++) {
            passed[c] = __shfl_sync(0xffffffffu, passed[c], (lane + 1) % WARP);
        }
    }
}

/* Block (i, g) takes the tile in tile row i and tile column d = first + g * step; or, if SYMMETRIC,
 * in tile column i + d, counted round. It adds to column g of `row_sums` and of `column_sums`, in
 * which the vectors lie end to end. No two blocks of a launch share a sum, so a run repeats. */
KERNEL(FUSED_THREADS)
fused_product(const REAL *a, integer rows, integer a_stride, const REAL *b, integer columns,
              integer b_stride, const double *v, integer v_stride, double unit, parameters p,
              const matern_table *tables, integer first, integer step, double *row_sums,
              double *column_sums, integer sums_stride) {
    __shared__ REAL chunk[WIDTH + VECTORS][CHUNK], warp_sums[WARPS][VECTORS][CHUNK];
    const side left = {a, rows, a_stride, v, v_stride, unit};
    const side right = {b, columns, b_stride, v, v_stride, unit};
    const integer d = first + blockIdx.y * step;
    /* Halfway round, two tile rows would take the same pair. */
    if (SYMMETRIC && 2 * d == gridDim.x && blockIdx.x >= d)
        return;
    const integer top = (integer)blockIdx.x * TILE + threadIdx.x;
    const integer start = (SYMMETRIC ? (blockIdx.x + d) % gridDim.x : d) * TILE;
    row_sums += blockIdx.y * sums_stride;

    own_rows own;
    UNROLL for (int r = 0; r < ROWS; r++) {
        UNROLL for (int k = 0; k < WIDTH; k++) {
            own.points[r][k] = left.coordinate(top + r * FUSED_THREADS, k);
        }
        UNROLL for (int c = 0; c < VECTORS; c++) {
            own.weights[r][c] = SYMMETRIC ? left.weight(top + r * FUSED_THREADS, c) : 0;
            own.sums[r][c] = 0;
        }
    }
    for (integer j = start; j < start + TILE && j < columns; j += CHUNK) {
        for (int at = threadIdx.x; at < (WIDTH + VECTORS) * CHUNK; at += FUSED_THREADS) {
            const int k = at / CHUNK;
            const integer column = j + at % CHUNK;
            chunk[k][at % CHUNK] =
                k < WIDTH ? right.coordinate(column, k) : right.weight(column, k - WIDTH);
        }
        __syncthreads();
        for (int group = 0; group < CHUNK; group += WARP) {
            REAL passed[VECTORS] = {0};
            visit_columns(own, chunk, group, p, tables, passed);
            UNROLL for (int c = 0; SYMMETRIC && c < VECTORS; c++) {
                warp_sums[threadIdx.x / WARP][c][group + threadIdx.x % WARP] = passed[c];
            }
        }
        __syncthreads();
        if (SYMMETRIC && d > 0 && threadIdx.x < CHUNK && j + threadIdx.x < columns)
            for (int c = 0; c < VECTORS; c++) {
                double total = 0;
                for (int w = 0; w < WARPS; w++)
                    total += warp_sums[w][c][threadIdx.x];
                column_sums[j + threadIdx.x + c * columns + blockIdx.y * sums_stride] +=
                    total / unit;
            }
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
        UNROLL for (int c = 0; c < VECTORS; c++) {
            if (top + r * FUSED_THREADS < rows)
                row_sums[top + r * FUSED_THREADS + c * rows] += own.sums[r][c] / unit;
        }
    }
}
