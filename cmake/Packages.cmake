# `cpack` in the build folder makes a .deb; `cpack --config CPackSourceConfig.cmake` the archive.

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_VENDOR "The mercer project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "Kernel ridge regression, Gaussian processes, support vector machines and\n\
Mercer decompositions on one core or a cluster: a command and a C library.")
set(CPACK_STRIP_FILES ON)

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(MERCER_OPENBLAS_LIBRARY MATCHES "openblas-openmp")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libopenblas0-openmp)
endif()
if(MERCER_MPI_IS_OPEN_MPI)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
endif()

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME mercer-${PROJECT_VERSION})
string(REGEX REPLACE "[][^$.*+?|()\\]" "\\\\\\0" source_pattern ${PROJECT_SOURCE_DIR})
set(CPACK_SOURCE_IGNORE_FILES
  "^${source_pattern}/(build[^/]*|\\.git|\\.tools)(/|$)" "/(__pycache__|\\.[a-z]+_cache)(/|$)")

include(CPack)
