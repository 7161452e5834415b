#include "data/kinds/kinds.h"

#define KIND_ROW(name) &(name),
const struct point_kind *const point_kinds[] = {POINT_KINDS(KIND_ROW)};
