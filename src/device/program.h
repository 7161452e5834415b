/* Private to device/: the .cu files, compiled at run time and launched. Nothing here is collective.
 */
#ifndef MERCER_DEVICE_PROGRAM_H
#define MERCER_DEVICE_PROGRAM_H

#include "core/context.h"
#include "device/shared.h"

/* The files that a program may include, by their paths in src/. CMake writes these. */
extern const char *const embedded_names[], *const embedded_texts[];
extern const int embedded_count;

/* The kernels that suit every expression. */
#define COMMON_PROGRAM "#include \"device/arrays.cu\"\n#include \"device/gram/blocks.cu\"\n"

/* So many blocks of threads, down and across. */
struct launch_grid {
    int64_t down, across;
    int threads;
};

/* A kernel's arguments are long long, double or pointers, and nothing else. */
#define INTEGER(value) (&(int64_t){value})
#define REAL(value) (&(double){value})
#define POINTER(value) ((void *)&(const void *){value})
#define ARRAY(a) POINTER((a).data), INTEGER((a).precision), INTEGER((a).stride)

/* Queues the kernel of that name. A program's text is compiled when it is first seen. */
void program_launch(context *ctx, const char *text, const char *kernel, struct launch_grid grid,
                    void **arguments);

#define LAUNCH(ctx, kernel, grid, ...)                                                             \
    program_launch(ctx, COMMON_PROGRAM, #kernel, grid, (void *[]){__VA_ARGS__, NULL})

/* For a kernel with a thread for each row, which takes COLUMN_GROUP columns at a time. */
struct launch_grid grid_over(int64_t rows, int64_t columns);

void program_load_common(context *ctx);
void program_unload_all(context *ctx);

#endif
