# shellcheck shell=bash
# Out-of-tree builds for contrib/cluster. Source lib/common.sh first.
# shellcheck disable=SC2154  # $checkout

# Each Debian root has its own builds.
builds=$checkout/build-contrib/${IN_DEBIAN:-host}
jobs=${JOBS:-$(nproc)}

# All builds share one configure, and their autotools differ. So it is remade whole, or not at all.
generate_configure() {
    mkdir -p "$builds"
    (
        cd "$checkout" || exit
        flock 9
        [[ -f configure && -f Makefile.in ]] &&
            [[ -z $(find . -path './build*' -prune -o -newer Makefile.in \
                \( -name configure.ac -o -name Makefile.am -o -name Makefile.inc -o -path './m4/*' \) -print) ]] &&
            exit
        logged "$builds/autoreconf.log" autoreconf --force --install
    ) 9<"$checkout/configure.ac"
}

# configure_build NAME ARGUMENT...: sets $build. Other arguments than last time make it start afresh.
configure_build() {
    build=$builds/$1
    shift
    generate_configure
    [[ -f $build/Makefile && $(cat "$build/arguments" 2>/dev/null) == "$*" ]] && return
    rm -rf "$build"
    mkdir -p "$build"
    logged "$build/configure.log" env -C "$build" "$checkout/configure" \
        --prefix=/run/pmix_custom --with-slurm-plugindir=/run/pmix_custom/lib/slurm "$@"
    echo "$*" >"$build/arguments"
}

# configure_clang_build NAME FLAG...: for tests only. It does without hardening and small programs, to be quick.
configure_clang_build() {
    local quick=(-gline-tables-only -fpch-instantiate-templates -fno-stack-protector -fno-{function,data}-sections)
    configure_build "$1" --enable-precompiled-header CXX=clang++ CXXFLAGS="${quick[*]} ${*:2}" LDFLAGS=-fuse-ld=lld
}

# With AddressSanitizer, UBSan and libFuzzer's coverage, so that the tests and the fuzz targets can share it.
configure_sanitized_build() {
    # The libraries' templates would draw most of a fuzzer's attention, and most of UBSan's time. They keep
    # AddressSanitizer and their own assertions.
    local uncovered=$builds/uncovered unchecked=$builds/unchecked
    mkdir -p "$builds"
    [[ -f $uncovered ]] || printf '%s\n' fun:_Z{,N,NK}{St,Sa,9__gnu_cxx,2tl,3fmt}\* >"$uncovered"
    [[ -f $unchecked ]] || printf '%s\n' '[undefined]' 'src:/usr*/include/*' >"$unchecked"
    configure_clang_build sanitized "${CXXFLAGS:-}" -fsanitize=fuzzer-no-link,address,undefined \
        -fno-sanitize-recover=all -fsanitize-address-use-after-return=never \
        -fsanitize-coverage-ignorelist="$uncovered" -fsanitize-ignorelist="$unchecked"
}

# Builds in $build, and installs into $build/stage for contrib/cluster -i.
make_stage() {
    say "building in ${build#"$checkout"/}"
    logged "$build/make.log" make -C "$build" -j"$jobs"
    rm -rf "$build/stage"
    logged "$build/install.log" make -C "$build" install DESTDIR="$build/stage"
}

# Builds contrib/programs into $builds/programs, for contrib/cluster -b.
make_programs() {
    local file source=$checkout/contrib/programs pmix
    mkdir -p "$builds/programs"
    for file in hello alltoall; do
        "$(command -v mpicc.openmpi || echo mpicc)" -O2 "$source/$file.c" -o "$builds/programs/$file"
    done
    mpicc.mpich -O2 "$source/hello.c" "$checkout/tests/cluster/programs/ucx_no_close.c" \
        -o "$builds/programs/mpich-hello"
    read -ra pmix < <(pkg-config --cflags --libs pmix)
    for file in "$checkout/src/clients/wireup.c" "$source/hold.c"; do
        cc -O2 "$file" -o "$builds/programs/$(basename "$file" .c)" "${pmix[@]}"
    done
}
