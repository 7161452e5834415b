# Settings for every target of this project, and none of a project that includes it.
# There is no -march=native and no -ffast-math: one binary serves a whole cluster, with one answer.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wvla -fno-math-errno)

# Clang cannot vectorise a floating-point maximum without fast-math; there `omp simd` is a wish.
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  add_compile_options(-Wno-pass-failed)
endif()

if(MERCER_WERROR)
  add_compile_options(-Werror)
endif()

if(MERCER_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  add_compile_definitions(MERCER_SANITIZE)
  add_link_options(${sanitizers})
endif()
