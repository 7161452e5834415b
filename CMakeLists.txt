cmake_minimum_required(VERSION 3.20)
project(mercer VERSION 2.0.0 DESCRIPTION "Distributed kernel methods over MPI" LANGUAGES C)

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} top_level)
if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

include(GNUInstallDirs)
find_package(MPI REQUIRED COMPONENTS C)
find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(MercerBLAS REQUIRED)
find_package(MercerScaLAPACK REQUIRED)
include(cmake/CheckLinearAlgebra.cmake)
find_package(HDF5 1.10.2 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MERCER_JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(MERCER_NLOPT REQUIRED IMPORTED_TARGET nlopt)
pkg_check_modules(MERCER_CMOCKA QUIET IMPORTED_TARGET cmocka)

set(tests_by_default OFF)
if(top_level AND MERCER_CMOCKA_FOUND)
  set(tests_by_default ON)
endif()
option(MERCER_BUILD_TESTS "Build the tests, which need cmocka" ${tests_by_default})
option(MERCER_WERROR "Treat compiler warnings as errors" OFF)
option(MERCER_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
include(cmake/CompilerSettings.cmake)

# The library's objects make the shared library, and an archive for tests of its insides.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.c)
list(FILTER library_sources EXCLUDE REGEX "^src/cli/")
add_library(mercer_objects OBJECT)
target_include_directories(mercer_objects PUBLIC include src)
target_compile_definitions(mercer_objects PUBLIC MERCER_VERSION="${PROJECT_VERSION}")
target_link_libraries(mercer_objects PUBLIC
  MercerScaLAPACK::ScaLAPACK MercerBLAS::BLAS MPI::MPI_C OpenMP::OpenMP_C HDF5::HDF5 ZLIB::ZLIB
  PkgConfig::MERCER_JANSSON PkgConfig::MERCER_NLOPT m ${CMAKE_DL_LIBS})

# In a prefix such as conda's, GNU libiconv's header hides the C library's, and needs its own library.
find_path(MERCER_ICONV_HEADERS iconv.h NO_DEFAULT_PATH
  PATHS ${MPI_C_INCLUDE_DIRS} ${HDF5_INCLUDE_DIRS} ${ZLIB_INCLUDE_DIRS}
        ${MERCER_JANSSON_INCLUDE_DIRS} ${MERCER_NLOPT_INCLUDE_DIRS})
find_library(MERCER_ICONV_LIBRARY iconv PATHS ${MERCER_ICONV_HEADERS}/../lib NO_DEFAULT_PATH)
if(MERCER_ICONV_LIBRARY)
  target_link_libraries(mercer_objects PUBLIC ${MERCER_ICONV_LIBRARY})
endif()

# The vector routines are one source compiled per instruction set, and picked at run time.
set_property(SOURCE src/kernel/simd/portable.c PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  target_compile_definitions(mercer_objects PUBLIC MERCER_X86_SIMD)
  set_property(SOURCE src/kernel/simd/avx2.c
    PROPERTY COMPILE_OPTIONS -mavx2 -mfma -ffp-contract=fast)
  set_property(SOURCE src/kernel/simd/avx512.c
    PROPERTY COMPILE_OPTIONS -mavx512f -mavx512dq -mfma -ffp-contract=fast)
else()
  list(FILTER library_sources EXCLUDE REGEX "/simd/avx")
endif()
include(cmake/EmbedKernels.cmake)
target_sources(mercer_objects PRIVATE ${library_sources} ${embedded_source})

add_library(mercer_library SHARED)
add_library(mercer::mercer ALIAS mercer_library)
target_link_libraries(mercer_library PUBLIC MPI::MPI_C PRIVATE mercer_objects)
target_include_directories(mercer_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The library's name follows its binary interface, which no release has broken.
set_target_properties(mercer_library PROPERTIES
  OUTPUT_NAME mercer EXPORT_NAME mercer VERSION ${PROJECT_VERSION} SOVERSION 1)

# MKL's pdgemm keeps 32 bits of Open MPI's communicator, a pointer. Without PIE the heap lies that low.
if(scalapack_libraries MATCHES "mkl_blacs_openmpi")
  set(low_heap "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>")
  target_link_options(mercer_objects INTERFACE ${low_heap})
  target_link_options(mercer_library INTERFACE ${low_heap})
endif()

# The command sees only the public header.
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(mercer ${command_sources})
target_link_libraries(mercer PRIVATE mercer::mercer Threads::Threads m)
set_target_properties(mercer PROPERTIES ENABLE_EXPORTS ${MERCER_SANITIZE})

include(cmake/Install.cmake)
if(top_level)
  foreach(example ridge own_loss)
    add_executable(example_${example} examples/${example}.c)
    target_link_libraries(example_${example} PRIVATE mercer::mercer m)
  endforeach()
  include(cmake/Packages.cmake)
  include(cmake/Python.cmake)
endif()

if(MERCER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
