/* What a compiled kernel sees of the mock. It is both C and C++. */
#ifndef MERCER_TESTS_DEVICE_MOCK_LAUNCH_H
#define MERCER_TESTS_DEVICE_MOCK_LAUNCH_H

struct mock_index {
    unsigned x, y;
};

struct mock_launch {
    struct mock_index thread, block, grid;
    void (*open)(const void *address);
    void (*synchronize)(int line);
    double (*shuffle)(double value, int lane, int line);
};

/* Runs one thread; or, with `checks`, only opens its pointers. Returns its number of arguments. */
typedef int mock_kernel(struct mock_launch *launch, void **arguments, int checks);

#endif
