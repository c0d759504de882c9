# shellcheck shell=bash
# For the scripts that build against glibc 2.28, whatever this machine has. The compiler, that glibc and the
# libraries come from conda-forge into $toolchain, a folder in $work. Set $work before sourcing this.
machine=$(uname -m)
conda_platform=linux-${machine/x86_64/64}
toolchain=${work:?}/toolchain
tool_prefix=$toolchain/bin/$machine-conda-linux-gnu-
# shellcheck disable=SC2034 # For the scripts that source this.
sysroot=$toolchain/$machine-conda-linux-gnu/sysroot

conda_forge() { # conda_forge create|install ARGUMENT...
    CONDA_OVERRIDE_GLIBC=2.28 micromamba "$@" --yes --quiet --prefix "$toolchain" --override-channels \
        --channel conda-forge
}

# Starts $work anew, unless its toolchain was made from the same packages.
create_toolchain() { # create_toolchain GCC_VERSION PACKAGE...
    [[ ! -e $toolchain/packages || $(<"$toolchain/packages") != "$*" ]] || return 0
    if ! command -v micromamba >/dev/null; then
        cat >&2 <<MESSAGE
This needs micromamba, which fetches a compiler and libraries for glibc 2.28 into $work.
It is one file, and needs no root. Put it on the PATH and run make again:
    https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
MESSAGE
        exit 1
    fi
    echo "Fetching GCC $1 and libraries for glibc 2.28 from conda-forge"
    rm -rf "$work"
    conda_forge create "sysroot_$conda_platform=2.28" "gcc_impl_$conda_platform=$1" pkgconf "${@:2}"

    # Some of conda-forge's packages lack the pkg-config file that distributions give them.
    for module in lmdb libisal snappy yajl libprotobuf-c; do
        [[ -e $toolchain/lib/pkgconfig/$module.pc ]] ||
            printf 'Name: %s\nDescription:\nVersion: 0\nLibs: -l%s\n' $module ${module#lib} \
                >"$toolchain/lib/pkgconfig/$module.pc"
    done
    echo "$*" >"$toolchain/packages"
}

# It passes on none of the caller's flags, which are meant for this machine's compiler.
make_with_toolchain() { # make_with_toolchain MAKE ARGUMENT...
    MAKEFLAGS='' PKG_CONFIG_PATH='' PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig "$1" --silent --jobs="$(nproc)" \
        BUILD="$(realpath --relative-to=. "$work")" CC="${tool_prefix}gcc" AR="${tool_prefix}ar" \
        PKG_CONFIG="$toolchain/bin/pkgconf" \
        CPPFLAGS="-isystem $toolchain/include" CFLAGS=-O2 LDFLAGS="-L$toolchain/lib" LDLIBS= SANITIZE= "${@:2}"
}
