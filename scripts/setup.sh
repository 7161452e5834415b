#!/usr/bin/env bash
# scripts/setup.sh [build] [test] [lint] [bench] [cluster] [DEBIAN-PACKAGE...]
# Installs whichever of those packages are missing, with apt, as root or through sudo. Where it
# cannot, it says what is needed and succeeds: modules or Spack may already provide it.
set -euo pipefail

declare -A groups=(
    [build]="gcc libc6-dev cmake ninja-build pkg-config openmpi-bin libopenmpi-dev
             libscalapack-openmpi-dev libopenblas-openmp-dev libhdf5-dev libjansson-dev
             libnlopt-dev zlib1g-dev"
    [test]="g++ libcmocka-dev python3-numpy python3-scipy python3-sklearn python3-pandas python3-h5py
            python3-mpi4py python3-pytest git file dpkg-dev groff-base"
    [lint]="clang-format clang-tidy libomp-dev shellcheck"
    [bench]="time libsvm-tools"
    [cluster]="iproute2 munge slurm-client slurmctld slurmd"
)

packages=()
for word in "${@:-build}"; do
    read -r -d '' -a named <<<"${groups[$word]:-$word}" || true
    packages+=("${named[@]}")
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    cat >&2 <<END
This system has no apt, so nothing was installed. mercer needs these packages or modules:
  a C11 compiler with OpenMP, CMake 3.20, pkg-config, MPI, ScaLAPACK, a BLAS with LAPACK
  (OpenBLAS's OpenMP build, MKL or LibSci), HDF5, Jansson, NLopt and zlib.
Its tests also need cmocka, and Python with pytest, NumPy, SciPy, scikit-learn, pandas, h5py and mpi4py.
See docs/install.md.
END
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    state=$(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null || true)
    [[ " $state" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
echo "Missing packages: ${missing[*]}" >&2
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null || ! sudo true; then
        echo "Without root they cannot be installed: ask for them, or see docs/install.md." >&2
        exit 0
    fi
    as_root=(sudo "${as_root[@]}")
fi
apt=("${as_root[@]}" apt-get -q -o DPkg::Lock::Timeout=120)

# Debian would start these, now and at every boot; scripts/slurm.sh runs its own.
services=()
for package in "${missing[@]}"; do
    [[ ! $package =~ ^(munge|slurmctld|slurmd)$ ]] || services+=("$package")
done
policy=/usr/sbin/policy-rc.d
if ((${#services[@]})) && [[ ! -e $policy ]]; then
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
fi

# One unreachable source need not stop the installation.
"${apt[@]}" update || true
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}"
for service in "${services[@]}"; do
    "${as_root[@]}" update-rc.d "$service" disable
done
