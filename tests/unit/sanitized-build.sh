# shellcheck shell=bash
# Builds small programs with clang's sanitizers, from only the sources that they use. It needs no configure.
# shellcheck disable=SC2154  # $root, the top of the source tree

# sources_of FILE: FILE, and the source file of each header that it includes, and so on.
sources_of() {
    local -A seen=()
    local queue=("$1") file include
    while ((${#queue[@]})); do
        file=${queue[-1]}
        unset 'queue[-1]'
        [[ -f $root/$file && -z ${seen[$file]:-} ]] || continue
        seen[$file]=yes
        if [[ $file == *.h ]]; then queue+=("${file%.h}".{c,cpp}); else echo "$file"; fi
        # The families of upcalls have no headers of their own.
        if [[ $file == src/pmix/bridge.h ]]; then
            for include in "$root"/src/pmix/*.cpp; do queue+=("${include#"$root"/}"); done
        fi
        while read -r include; do
            if [[ $include == ../* ]]; then
                queue+=("${file%/*/*}/${include#../}")
            else
                queue+=("src/$include" "${file%/*}/$include")
            fi
        done < <(sed -n 's/^#include "\(.*\)".*/\1/p' "$root/$file")
    done
}

# build_sanitized BUILD_DIR SANITIZERS PKG_CONFIG_NAMES MAIN...: tests/x/NAME.cpp becomes BUILD_DIR/NAME.
build_sanitized() {
    local build=$1 sanitizers=$2 packages=$3 main name
    shift 3
    for main; do
        [[ -f $root/$main ]] || { echo "there is no $main" >&2 && return 2; }
    done
    mkdir -p "$build"
    [[ -f $build/common.h ]] || printf '#include <%s>\n' algorithm array chrono deque functional map memory optional \
        set span string vector fmt/core.h tl/expected.hpp >"$build/common.h"
    {
        cat <<MAKE
CXX = clang++ -std=c++20 -pthread -gline-tables-only -fsanitize=$sanitizers -fno-sanitize-recover=all ${CXXFLAGS:-}
CPPFLAGS := -I$root/src -D_GLIBCXX_ASSERTIONS
CPPFLAGS += -DPACKAGE_VERSION='"test"' -DMODULE_DIRECTORY='""' -DEXEC_PATH='""'
CPPFLAGS += ${CPPFLAGS:-} \$(shell pkg-config --cflags $packages)
LIBS := \$(shell pkg-config --libs $packages)
all:
common.pch: common.h ; \$(CXX) \$(CPPFLAGS) -fpch-instantiate-templates -x c++-header \$< -o \$@
objects/%.o: $root/%.cpp common.pch
	mkdir -p \$(@D) && \$(CXX) \$(CPPFLAGS) -include-pch common.pch -MMD -MP -c \$< -o \$@
objects/%.o: $root/%.c
	mkdir -p \$(@D) && \$(CXX) -x c -std=gnu17 \$(CPPFLAGS) -MMD -MP -c \$< -o \$@
-include \$(shell find . -name '*.d')
MAKE
        for main; do
            name=$(basename "$main" .cpp)
            echo "all: $name"
            echo "$name: $(sources_of "$main" | sed 's,\(.*\)\.cp*$,objects/\1.o,' | xargs)"
            printf '\t%s\n' "\$(CXX) \$^ \$(LIBS) -o \$@"
        done
    } >"$build/Makefile"
    make -C "$build" -j"${JOBS:-$(nproc)}" --silent --no-builtin-rules --no-print-directory
}
