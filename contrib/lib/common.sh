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
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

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

# packages GROUP...
packages() {
    awk -v groups=" $* " 'index(groups, " " $1 " ") && NF { for (i = 2; i <= NF; i++) print $i }' \
        "$checkout/contrib/packages.txt" | sort -u
}

is_installed() { dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed; }

# Stops if installing the given packages would change a Slurm or munge that is already here.
refuse_to_disturb_site() {
    local elsewhere="use 'contrib/in-debian 12 $0', which installs into a root of its own" plan upgrades program path
    plan=$(apt-get install --simulate --no-install-recommends --no-remove "$@") ||
        die "apt cannot install these without removing others; $elsewhere"
    upgrades=$(awk '$1 == "Inst" && $2 ~ /slurm|munge/ && $3 ~ /^\[/ { print $2 }' <<<"$plan" | xargs)
    [[ -z $upgrades ]] || die "that would upgrade $upgrades; $elsewhere"
    grep -Eq '^Inst [^ ]*(slurm|munge)' <<<"$plan" || return 0
    for program in srun slurmd slurmctld munged; do
        path=$(PATH=$PATH:/usr/local/sbin:/usr/sbin command -v "$program") || continue
        dpkg-query -S "$(realpath "$path")" &>/dev/null || die "$path is not from a Debian package; $elsewhere"
    done
}

# install_packages GROUP...: installs those that are missing. No service is started or enabled.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so the equivalents of these are assumed: $(packages "$@" | xargs)"
        return
    fi
    local package missing=() apt=(apt-get -qq -o DPkg::Lock::Timeout=600)
    for package in $(packages "$@"); do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    as_root "update apt's lists" "${apt[@]}" update || say "some of apt's lists are out of date; trying them anyway"
    refuse_to_disturb_site "${missing[@]}"
    as_root "install them" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        "${apt[@]}" install --yes --no-install-recommends --no-remove -o Dpkg::Use-Pty=0 \
        -o "DPkg::Path=$checkout/contrib/lib/no-services:/usr/sbin:/usr/bin:/sbin:/bin" "${missing[@]}" >/dev/null
}
