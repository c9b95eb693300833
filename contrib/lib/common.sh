# shellcheck shell=bash
# Shared by the scripts in contrib/ and .ci/: messages, privileges and Debian packages.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck disable=SC2034  # for the scripts that source this file
cache=${PMIX_CUSTOM_CACHE:-/var/cache/pmix_custom}

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the calling script.
usage() { sed -n '1d; /^#/!q; s/^# \?//p' "$0"; }

bad_usage() {
    say "$@"
    usage >&2
    exit 2
}

# as_root WHY COMMAND...
as_root() {
    local why=$1
    shift
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "root is needed to $why, and there is no sudo; run this as root"
        say "using sudo to $why"
        sudo --preserve-env "$@"
    fi
}

# logged LOG COMMAND...: quiet unless COMMAND fails.
logged() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 </dev/null && return
    tail -n 60 "$log" >&2
    die "'$*' failed; its whole output is in $log"
}

# That of the Slurm whose srun is first in PATH, which keeps its private library beside its plugins.
slurm_plugin_directory() { dirname "$(ldd "$(command -v srun)" | awk '$1 == "libslurmfull.so" { print $3 }')"; }

# packages GROUP...: all but those in $WITHOUT_PACKAGES.
packages() {
    awk -v groups=" $* " -v without=" ${WITHOUT_PACKAGES:-} " \
        'index(groups, " " $1 " ") && NF { for (i = 2; i <= NF; i++) if (!index(without, " " $i " ")) print $i }' \
        "$checkout/contrib/packages.txt" | sort -u
}
