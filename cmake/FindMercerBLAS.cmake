# Defines MercerBLAS::BLAS: the Fortran BLAS and LAPACK, with 32-bit integers. Tries in turn
#   1. MERCER_BLAS_LIBRARIES, a list of libraries and linker flags;
#   2. no library, for compiler wrappers that link their own (Cray);
#   3. OpenBLAS, its OpenMP build first, unless BLA_VENDOR is set;
#   4. whatever CMake's FindLAPACK finds.

include(CheckFunctionExists)
include(FindPackageHandleStandardArgs)

set(MERCER_BLAS_LIBRARIES "" CACHE STRING "The BLAS and LAPACK to link; empty to search")
set(blas_libraries "${MERCER_BLAS_LIBRARIES}")

if(NOT blas_libraries)
  check_function_exists(dpotrf_ MERCER_BLAS_IS_IMPLICIT)
  if(MERCER_BLAS_IS_IMPLICIT)
    set(blas_origin "linked by the compiler")
  elseif(NOT BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
    # The pthread build's pool fights OpenMP's for the cores, and Debian prefers it where both are
    # installed. Naming the OpenMP build's own folder puts that folder in the run path.
    find_library(MERCER_OPENBLAS_LIBRARY NAMES openblaso openblas NAMES_PER_DIR
      PATH_SUFFIXES openblas-openmp)
    mark_as_advanced(MERCER_OPENBLAS_LIBRARY)
    if(MERCER_OPENBLAS_LIBRARY)
      set(blas_libraries ${MERCER_OPENBLAS_LIBRARY})
    endif()
  endif()
endif()

if(NOT blas_libraries AND NOT MERCER_BLAS_IS_IMPLICIT)
  find_package(LAPACK QUIET)
  if(LAPACK_FOUND)
    set(blas_libraries ${LAPACK_LINKER_FLAGS} ${LAPACK_LIBRARIES})
  endif()
endif()

if(blas_libraries)
  list(JOIN blas_libraries " " blas_origin)
endif()
find_package_handle_standard_args(MercerBLAS REQUIRED_VARS blas_origin REASON_FAILURE_MESSAGE
  "Install OpenBLAS's OpenMP build, or name a BLAS and LAPACK with -DMERCER_BLAS_LIBRARIES=...")

if(MercerBLAS_FOUND AND NOT TARGET MercerBLAS::BLAS)
  add_library(MercerBLAS::BLAS INTERFACE IMPORTED)
  target_link_libraries(MercerBLAS::BLAS INTERFACE ${blas_libraries} m) # MKL leaves it out
endif()
