#include "waiting.h"

#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* About as long as it takes to wake a thread that sleeps. */
static char short_spin[] = "GOMP_SPINCOUNT=2000";

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* The path that was executed, which keeps the process's name as /proc/self/exe would not. NULL if
 * that was the dynamic loader, whose options would be lost. */
static const char *own_path(void) {
    if (getauxval(AT_BASE) == 0)
        return NULL;
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

/* Where threads outnumber the processors, OpenMP shortens the spin itself. */
static bool has_one_processor(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == 1;
}

void waiting_restart(char *const *arguments, char *const *environment) {
    if (has_one_processor())
        return;
    size_t count = 0;
    for (; environment[count]; count++)
        if (starts_with(environment[count], "GOMP_SPINCOUNT=") ||
            starts_with(environment[count], "OMP_WAIT_POLICY="))
            return;
    const char *path = own_path();
    char **extended = (char **)calloc(count + 2, sizeof *extended);
    if (path && extended) {
        memcpy((void *)extended, (const void *)environment, count * sizeof *extended);
        extended[count] = short_spin;
        execve(path, arguments, extended);
    }
    free((void *)extended);
}
