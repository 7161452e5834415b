/* Makes OpenBLAS choose as it does on a processor that it does not know: the Prescott, unless the
 * environment names a core. The program itself still finds the variable missing from `environ`. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) char *getenv(const char *name) {
    static char fallback[] = "Prescott";
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return strcmp(name, "OPENBLAS_CORETYPE") == 0 ? fallback : NULL;
}
