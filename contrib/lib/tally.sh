# shellcheck shell=bash
# Adds up the results of several test runners. Each count_* function prints "PASSED FAILED SKIPPED".
# shellcheck disable=SC2154  # $build and $jobs, from lib/build.sh

passed=0 failed=0 skipped=0

# tally EXIT_STATUS COUNTS. A runner that fails without blaming a test is one failure.
tally() {
    local more_passed more_failed more_skipped
    read -r more_passed more_failed more_skipped <<<"$2"
    (($1 == 0 || more_failed > 0)) || more_failed=1
    passed=$((passed + more_passed)) failed=$((failed + more_failed)) skipped=$((skipped + more_skipped))
}

close_tally() {
    echo "$passed passed, $failed failed, $skipped skipped"
    exit $((failed > 0))
}

count_closing_line() {
    awk '/^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/ { counts = $1 " " $3 " " $5 } END { print counts }' "$1"
}

count_junit() {
    [[ -f $1 ]] || return 0
    /usr/bin/python3 - "$1" <<'PYTHON'
import sys, xml.etree.ElementTree as xml
cases = [{child.tag for child in case} for case in xml.parse(sys.argv[1]).iter("testcase")]
failed = sum(bool(tags & {"failure", "error"}) for tags in cases)
skipped = sum("skipped" in tags and not tags & {"failure", "error"} for tags in cases)
print(len(cases) - failed - skipped, failed, skipped)
PYTHON
}

# count_automake TRS_FILE: a Check program counts as its tests, and any other program as one test.
count_automake() {
    awk -F '[:, ]+' '
        /^[0-9]+%: Checks: / { checks += $3; bad += $5 + $7 }
        /^:global-test-result: / { result = $3 }
        END {
            if (result == "SKIP") print 0, 0, 1
            else if (result == "PASS") print (checks ? checks : 1), 0, 0
            else print checks - bad, (bad ? bad : 1), 0
        }' "${1%.trs}.log" "$1"
}

# run_make_check PROGRAMS_TARGET MAKE_ARGUMENT...: builds, runs and tallies the tests of $build.
run_make_check() {
    local status=0 failed_before=$failed result
    find "$build" -name '*.trs' -delete
    local make=(make -C "$build" --silent --no-print-directory V=0 VERBOSE=1)
    # The transports' tests mostly wait, so all the programs run at once.
    "${make[@]}" -j"$jobs" "$1" && "${make[@]}" -j "${@:2}" || status=$?
    while read -r result; do
        tally 0 "$(count_automake "$result")"
    done < <(find "$build" -name '*.trs')
    ((failed > failed_before)) || tally $status ''
}
