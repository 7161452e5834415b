/* pilaenv() is the tuning routine of the PBLAS, which a site or a program may replace. */
#include "linalg/pblas.h"

/* The PBLAS ask this for the width of their strips. The loader meets this library before the
 * ScaLAPACK that it links, and a program's own definition before either. */
MERCER_API __attribute__((weak)) int pilaenv_(const int *handle, const char *precision) {
    (void)handle; /* pdtrsm asks before it has set that, and all ranks must get one answer */
    return pblas_strip(*precision == 'S');
}
