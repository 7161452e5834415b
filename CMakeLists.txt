cmake_minimum_required(VERSION 3.18)
project(mercer VERSION 1.0.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET scalapack-openmpi openblas hdf5 jansson zlib nlopt)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")

add_library(mercer_objects OBJECT ${library_sources})
set_target_properties(mercer_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(mercer_objects PUBLIC include src)
target_compile_definitions(mercer_objects PUBLIC _GNU_SOURCE MERCER_VERSION="${PROJECT_VERSION}")
target_compile_options(mercer_objects PUBLIC -Wall -Wextra -Wshadow -Wconversion -Wvla -fno-math-errno)
target_link_libraries(mercer_objects PUBLIC MPI::MPI_C OpenMP::OpenMP_C PkgConfig::DEPS m ${CMAKE_DL_LIBS})

# The vector routines are one source compiled per instruction set, and picked at run time.
set_source_files_properties(src/kernel/simd_avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-ffp-contract=fast")
set_source_files_properties(src/kernel/simd_avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mfma;-ffp-contract=fast")
set_source_files_properties(src/kernel/simd_portable.c PROPERTIES COMPILE_OPTIONS "-ffp-contract=fast")

if(command_sources)
  add_executable(mercer ${command_sources})
  set_target_properties(mercer PROPERTIES ENABLE_EXPORTS ON)
  target_link_libraries(mercer PRIVATE mercer_objects)
endif()
