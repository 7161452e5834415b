# Refuses, while configuring, libraries that would fail at the last link or give wrong numbers.

# A BLAS with 64-bit integers reads each pair of words as one number, and so takes the length 1 for
# a negative one. A probe that cannot start, as before the library's path is set, proves nothing.
if(NOT CMAKE_CROSSCOMPILING)
  set(folder ${PROJECT_BINARY_DIR}/blas_check)
  file(WRITE ${folder}/main.c [[
    double ddot_(const int *, const double *, const int *, const double *, const int *);
    int main(void) {
        _Alignas(8) int length[2] = {1, -1}, stride[2] = {1, 0};
        double x = 3;
        return ddot_(length, &x, stride, &x, stride) == 9 ? 32 : 64;
    }]])
  try_run(MERCER_BLAS_INTEGER_BITS MERCER_BLAS_PROBE_LINKS ${folder} ${folder}/main.c
    LINK_LIBRARIES MercerBLAS::BLAS OpenMP::OpenMP_C RUN_OUTPUT_VARIABLE unused)
  if(MERCER_BLAS_PROBE_LINKS AND MERCER_BLAS_INTEGER_BITS EQUAL 64)
    message(FATAL_ERROR "The BLAS (${blas_origin}) takes 64-bit integers. Name one with 32-bit "
      "integers (LP64, not ILP64) in -DMERCER_BLAS_LIBRARIES=...")
  endif()
endif()

# ScaLAPACK's own build is static, and by default cannot become part of a shared library.
if(scalapack_libraries MATCHES "\\.a(;|$)")
  set(folder ${PROJECT_BINARY_DIR}/scalapack_check)
  file(WRITE ${folder}/main.c
    "void pdgemm_(void), blacs_gridinit_(void);\n"
    "int main(void) { pdgemm_(); blacs_gridinit_(); }\n")
  try_compile(MERCER_SCALAPACK_IS_RELOCATABLE ${folder} SOURCES ${folder}/main.c
    COMPILE_DEFINITIONS -fPIC LINK_OPTIONS -shared LINK_LIBRARIES MercerScaLAPACK::ScaLAPACK)
  if(NOT MERCER_SCALAPACK_IS_RELOCATABLE)
    message(FATAL_ERROR "The ScaLAPACK (${scalapack_origin}) cannot be linked into a shared "
      "library. Build it with -DBUILD_SHARED_LIBS=ON, or -DCMAKE_POSITION_INDEPENDENT_CODE=ON.")
  endif()
endif()
