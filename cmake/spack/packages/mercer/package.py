import os

from spack.package import *


class Mercer(CMakePackage):
    """Distributed kernel methods over MPI: a command and a C library."""

    # Build from a checkout with `spack dev-build`, or from a source archive in the current folder.
    url = f"file://{os.getcwd()}/mercer-2.0.0.tar.gz"
    manual_download = True

    version("2.0.0")

    depends_on("c", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("scalapack")
    depends_on("blas")
    depends_on("lapack")
    depends_on("openblas threads=openmp ~ilp64", when="^[virtuals=blas] openblas")
    depends_on("hdf5@1.10.2:")
    depends_on("jansson")
    depends_on("nlopt")
    depends_on("zlib-api")

    def cmake_args(self):
        blas = self.spec["lapack"].libs + self.spec["blas"].libs
        return [
            self.define("MERCER_BLAS_LIBRARIES", blas.joined(";")),
            self.define("MERCER_SCALAPACK_LIBRARIES", self.spec["scalapack"].libs.joined(";")),
            self.define("MERCER_BUILD_TESTS", False),
        ]
