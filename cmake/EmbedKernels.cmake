# The GPU's kernels are compiled at run time, so the library holds their text, and that of the
# headers that they share with the CPU. Sets `embedded_source` to the C file that does.

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/device/*.cu)
list(APPEND embedded device/shared.h kernel/simd/matern_series.h kernel/simd/matern_table.h
  kernel/simd/metrics.h kernel/simd/shapes.h)

set(names "")
set(texts "")
foreach(name IN LISTS embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name})
  file(READ ${PROJECT_SOURCE_DIR}/src/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND names "\"${name}\",\n")
  string(APPEND texts "(const char[]){${bytes}0},\n")
endforeach()
list(LENGTH embedded count)

set(embedded_source ${PROJECT_BINARY_DIR}/embedded_kernels.c)
file(CONFIGURE OUTPUT ${embedded_source} CONTENT [[
#include "device/program.h"
const int embedded_count = @count@;
const char *const embedded_names[] = {@names@};
const char *const embedded_texts[] = {@texts@};
]] @ONLY)
