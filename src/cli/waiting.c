/* GCC's OpenMP lets a waiting thread spin for milliseconds. Beside another job, that keeps the core
 * from the very thread that it waits for. It takes a shorter spin from the environment alone, and
 * reads that before main(), so the default has to be given as the answer to its question. */
#include <mercer.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* About as long as it takes to wake a thread that sleeps. */
static char short_spin[] = "2000";

static char *look_up(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

MERCER_API char *getenv(const char *name) {
    char *value = look_up(name);
    if (!value && strcmp(name, "GOMP_SPINCOUNT") == 0 && !look_up("OMP_WAIT_POLICY"))
        return short_spin;
    return value;
}
