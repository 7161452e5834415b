# One library stands in for all four of CUDA's, under each of their names.

file(GLOB mock_sources CONFIGURE_DEPENDS *.c)
add_library(mercer_mock_cuda MODULE ${mock_sources})
target_include_directories(mercer_mock_cuda PRIVATE ../.. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mercer_mock_cuda PRIVATE MercerBLAS::BLAS ${CMAKE_DL_LIBS})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS language.hh launch.h)
file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/language.hh language_hash)
file(MD5 ${CMAKE_CURRENT_SOURCE_DIR}/launch.h launch_hash)
target_compile_definitions(mercer_mock_cuda PRIVATE MOCK_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}"
  MOCK_LANGUAGE_HASH="${language_hash}${launch_hash}")

# The sanitizers cannot follow its threads from one stack to another, and at -O2 GCC keeps values in
# registers that a switch overwrites.
set_property(SOURCE threads.c PROPERTY COMPILE_OPTIONS -fno-sanitize=all -O1)

foreach(name libcuda.so.1 libnvrtc.so.13 libcublas.so.13 libcusolver.so.12)
  file(CREATE_LINK libmercer_mock_cuda.so ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
