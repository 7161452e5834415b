/* A block's threads are coroutines. One warp runs as far as it can, to the block's next barrier,
 * before the next starts. So a kernel that lacks a barrier, or depends on the order of its blocks,
 * gives other results when MOCK_CUDA_BACKWARDS turns the order round. */
#include "device/mock/mock.h"

#include <ucontext.h>

enum { WARP = 32, MOST_THREADS = 256, STACK_BYTES = 128 << 10 };

enum fiber_state { FIBER_NEW, FIBER_ENDED, FIBER_AT_BARRIER, FIBER_AT_SHUFFLE };

/* swapcontext() makes a system call at every switch, so it only starts a fiber. */
static struct fiber {
    void *resume[5];
    enum fiber_state state;
    int line, source;
    double sent, received;
    _Alignas(64) char stack[STACK_BYTES];
} fibers[MOST_THREADS];

static void *scheduler[5];
static struct mock_launch launch;
static mock_kernel *running;
static void **running_arguments;
static bool backwards;

static __attribute__((noinline)) void jump(void **to) {
    __builtin_longjmp(to, 1);
}

static __attribute__((noinline)) void pause_as(enum fiber_state state, int line) {
    struct fiber *own = &fibers[launch.thread.x];
    own->state = state;
    own->line = line;
    if (__builtin_setjmp(own->resume) == 0)
        jump(scheduler);
}

static void serve(void) {
    for (;;) {
        running(&launch, running_arguments, 0);
        pause_as(FIBER_ENDED, 0);
    }
}

static __attribute__((noinline)) void resume(unsigned thread) {
    static ucontext_t start;
    launch.thread.x = thread;
    if (__builtin_setjmp(scheduler) != 0)
        return;
    if (fibers[thread].state != FIBER_NEW)
        jump(fibers[thread].resume);
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = fibers[thread].stack, .ss_size = STACK_BYTES};
    makecontext(&start, serve, 0);
    setcontext(&start);
}

static void synchronize(int line) {
    pause_as(FIBER_AT_BARRIER, line);
}

static double shuffle(double value, int lane, int line) {
    struct fiber *own = &fibers[launch.thread.x];
    own->sent = value;
    own->source = lane;
    pause_as(FIBER_AT_SHUFFLE, line);
    return own->received;
}

static void open_pointer(const void *address) {
    if (address)
        mock_open(address, 0);
}

static unsigned in_order(unsigned k, unsigned count) {
    return backwards ? count - 1 - k : k;
}

static void require_together(const struct fiber *first, unsigned count) {
    for (unsigned k = 1; k < count; k++)
        REQUIRE(first[k].state == first->state && first[k].line == first->line);
}

static void run_warp(unsigned first) {
    struct fiber *lanes = fibers + first;
    for (;;) {
        for (unsigned lane = 0; lane < WARP; lane++)
            resume(first + in_order(lane, WARP));
        require_together(lanes, WARP);
        if (lanes->state != FIBER_AT_SHUFFLE)
            return;
        for (unsigned lane = 0; lane < WARP; lane++)
            lanes[lane].received = lanes[lanes[lane].source].sent;
    }
}

static void run_block(unsigned threads) {
    do {
        for (unsigned warp = 0; warp < threads / WARP; warp++)
            run_warp(WARP * in_order(warp, threads / WARP));
        require_together(fibers, threads);
    } while (fibers->state == FIBER_AT_BARRIER);
}

void mock_run(mock_kernel *kernel, void **arguments, unsigned down, unsigned across,
              unsigned threads) {
    REQUIRE(threads > 0 && threads % WARP == 0 && threads <= MOST_THREADS);
    launch = (struct mock_launch){.grid = {down, across},
                                  .open = open_pointer,
                                  .synchronize = synchronize,
                                  .shuffle = shuffle};
    running = kernel;
    running_arguments = arguments;
    backwards = mock_setting("MOCK_CUDA_BACKWARDS", 0) != 0;
    int count = 0; /* the host ends its list with NULL, which a card does not look for */
    while (arguments[count])
        count++;
    REQUIRE(kernel(&launch, arguments, 1) == count);
    for (unsigned y = 0; y < across; y++)
        for (unsigned x = 0; x < down; x++) {
            launch.block = (struct mock_index){in_order(x, down), in_order(y, across)};
            run_block(threads);
        }
    mock_close();
}
