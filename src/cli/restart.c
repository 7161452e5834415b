#include "restart.h"

#include <mercer.h>

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* About as long as it takes to wake a thread that sleeps. */
static char short_spin[] = "GOMP_SPINCOUNT=2000";

/* As the process began, before OpenMP could bind it. */
static cpu_set_t first_processors;
static bool knows_processors;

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

static bool is_set(char *const *environment, const char *name_and_sign) {
    for (size_t i = 0; environment[i]; i++)
        if (starts_with(environment[i], name_and_sign))
            return true;
    return false;
}

static void restart_with(char *setting, char *const *arguments, char *const *environment) {
    size_t count = 0;
    while (environment[count])
        count++;
    const char *path = own_path();
    char **extended = (char **)calloc(count + 2, sizeof *extended);
    if (path && extended) {
        memcpy((void *)extended, (const void *)environment, count * sizeof *extended);
        extended[count] = setting;
        execve(path, arguments, extended);
    }
    free((void *)extended);
}

/* Where threads outnumber the processors, OpenMP shortens the spin itself. */
void restart_for_short_spin(char *const *arguments, char *const *environment) {
    knows_processors = sched_getaffinity(0, sizeof first_processors, &first_processors) == 0;
    if (knows_processors && CPU_COUNT(&first_processors) == 1)
        return;
    if (!is_set(environment, "GOMP_SPINCOUNT=") && !is_set(environment, "OMP_WAIT_POLICY="))
        restart_with(short_spin, arguments, environment);
}

void restart_for_blas_core(char *const *arguments) {
    const char *core = mercer_blas_coretype();
    if (!core || !knows_processors || is_set(environ, "OPENBLAS_CORETYPE="))
        return;
    char setting[64];
    snprintf(setting, sizeof setting, "OPENBLAS_CORETYPE=%s", core);
    cpu_set_t bound = first_processors;
    sched_getaffinity(0, sizeof bound, &bound);
    sched_setaffinity(0, sizeof first_processors, &first_processors);
    restart_with(setting, arguments, environ);
    sched_setaffinity(0, sizeof bound, &bound);
}
