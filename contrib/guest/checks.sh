# shellcheck shell=bash
# What the trials share inside the guest.

passed=0 failed=0

check() {
    local claim=$1
    shift
    if "$@"; then
        echo "ok: $claim" && passed=$((passed + 1))
    else
        echo "FAILED: $claim" && failed=$((failed + 1))
    fi
}

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}

as_user() {
    timeout 180 setpriv --reuid mpiuser --regid mpiuser --init-groups env -C /home/mpiuser HOME=/home/mpiuser "$@"
}

nodes_are_idle() { [[ $(sinfo -h -o %t 2>/dev/null) == idle ]]; }

# fails_with PATTERN COMMAND...
fails_with() {
    ! "${@:2}" &>/run/output && grep -Eq "pmix_custom: .*$1" /run/output && eventually nodes_are_idle && return
    sed 's/^/  /' /run/output
    return 1
}

conclude() {
    ((failed == 0)) || tail -n 30 /var/log/slurm/*.log
    echo "$passed passed, $failed failed"
    sleep 1 # for the serial line to drain
}
