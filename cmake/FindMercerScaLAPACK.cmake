# Defines MercerScaLAPACK::ScaLAPACK, with the PBLAS and BLACS. Find MPI and MercerBLAS first.
# Tries in turn
#   1. MERCER_SCALAPACK_LIBRARIES, a list of libraries and linker flags;
#   2. no further library, where the compiler wrapper or the BLAS brings it (Cray);
#   3. a library built for the MPI in use.
# ScaLAPACK's own CMake package is not asked: Debian's names a file that does not exist.

include(CheckFunctionExists)
include(CheckSymbolExists)
include(CMakePushCheckState)
include(FindPackageHandleStandardArgs)

set(MERCER_SCALAPACK_LIBRARIES "" CACHE STRING "The ScaLAPACK to link; empty to search")
set(scalapack_libraries "${MERCER_SCALAPACK_LIBRARIES}")

if(NOT scalapack_libraries)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES MercerBLAS::BLAS MPI::MPI_C)
  check_function_exists(pdpotrf_ MERCER_SCALAPACK_IS_IMPLICIT)
  check_symbol_exists(OPEN_MPI mpi.h MERCER_MPI_IS_OPEN_MPI)
  cmake_pop_check_state()

  if(MERCER_SCALAPACK_IS_IMPLICIT)
    set(scalapack_origin "linked by the compiler or with the BLAS")
  else()
    set(mpi_flavour mpich)
    if(MERCER_MPI_IS_OPEN_MPI)
      set(mpi_flavour openmpi)
    endif()
    find_library(MERCER_SCALAPACK_LIBRARY NAMES scalapack-${mpi_flavour} scalapack NAMES_PER_DIR
      PATH_SUFFIXES ${mpi_flavour}/lib)
    mark_as_advanced(MERCER_SCALAPACK_LIBRARY)
    if(MERCER_SCALAPACK_LIBRARY)
      set(scalapack_libraries ${MERCER_SCALAPACK_LIBRARY})
    endif()
  endif()
endif()

if(scalapack_libraries)
  list(JOIN scalapack_libraries " " scalapack_origin)
endif()
find_package_handle_standard_args(MercerScaLAPACK REQUIRED_VARS scalapack_origin
  REASON_FAILURE_MESSAGE
  "Install a ScaLAPACK built for this MPI, or name it with -DMERCER_SCALAPACK_LIBRARIES=...")

if(MercerScaLAPACK_FOUND AND NOT TARGET MercerScaLAPACK::ScaLAPACK)
  add_library(MercerScaLAPACK::ScaLAPACK INTERFACE IMPORTED)
  target_link_libraries(MercerScaLAPACK::ScaLAPACK INTERFACE
    ${scalapack_libraries} MercerBLAS::BLAS MPI::MPI_C)
endif()
