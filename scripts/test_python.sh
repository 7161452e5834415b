#!/usr/bin/env bash
# scripts/test_python.sh [pthreads|openmp] [PYTEST-OPTION...]
# Installs the last commit's Python package from a git URL and from a wheel, outside the checkout,
# and tests it. Everything else comes from conda-forge, with that build of OpenBLAS (pthreads).
set -euo pipefail
source "$(dirname "$0")/common.sh"
root=$PWD

blas=pthreads
if [[ ${1:-} =~ ^(pthreads|openmp)$ ]]; then
    blas=$1
    shift
fi
prefix=$root/.tools/python-$blas
conda_environment ".tools/python-$blas" scikit-learn pandas mpi4py pytest pip scikit-build-core \
    c-compiler cmake ninja pkg-config openmpi scalapack "openblas=*=$blas*" hdf5 jansson nlopt zlib

inside() {
    env -u PYTHONPATH micromamba run --prefix "$prefix" "$@"
}

fit_and_predict() {
    inside python -c 'import mercer
assert abs(mercer.KernelRidge().fit([[1]], [4]).predict([[3]]) - 6) < 1e-12'
    "$prefix/bin/mercer" krr "$root/examples/diabetes.csv" --quiet
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet "$root" "$scratch/source"
mkdir "$scratch/elsewhere"
cd "$scratch/elsewhere"
export CMAKE_BUILD_PARALLEL_LEVEL=$cores PIP_NO_INDEX=1

echo "-- from a git URL"
inside pip install --no-build-isolation --no-deps --force-reinstall "git+file://$scratch/source"
fit_and_predict
inside pip uninstall --yes mercer

echo "-- from a wheel"
inside pip wheel --no-build-isolation --no-deps "$scratch/source"
rm -rf "$scratch/source"
inside pip install mercer-*.whl
fit_and_predict

# Open MPI 5's name for running more ranks than cores.
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe MERCER_BINARY=$prefix/bin/mercer
inside python -B -m pytest -q -ra -p no:cacheprovider "$root/tests/python" "$@"
