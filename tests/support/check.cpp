#include "support/check.h"

#include <check.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <exception>
#include <list>
#include <span>
#include <vector>

// Check's older name for ck_abort_msg, and ours for an error.
#undef fail

namespace pmix_custom::test {
namespace {

// Only a hang comes near it, even under a sanitizer on a busy machine.
constexpr double timeout_seconds = 240;

#ifdef __SANITIZE_ADDRESS__
constexpr bool under_address_sanitizer = true;
#elif defined(__clang__)
constexpr bool under_address_sanitizer = __has_feature(address_sanitizer);
#else
constexpr bool under_address_sanitizer = false;
#endif

std::vector<Case>& all_cases() {
    static std::vector<Case> cases;
    return cases;
}

std::string failure_context;

void run_case(int index) {
    const Case& test = all_cases()[index];
    try {
        test.body();
    } catch (const std::exception& error) {
        fail_at(test.place, std::string("exception: ") + error.what());
    }
}

// "tests/unit/job_test.cpp" is "job".
std::string suite_of(const Case& test) {
    std::string_view name = test.place.file;
    name.remove_prefix(name.rfind('/') + 1);
    return std::string(name.substr(0, std::min(name.rfind("_test."), name.rfind('.'))));
}

int run_selected(std::span<char*> filters) {
    // Check keeps pointers to these.
    std::list<std::string> suite_names;
    std::deque<TTest> tests;

    SRunner* runner = srunner_create(nullptr);
    Suite* suite = nullptr;
    for (int index = 0; index < std::ssize(all_cases()); ++index) {
        const Case& test = all_cases()[index];
        const std::string full_name = suite_of(test) + "/" + test.name;
        const auto selects = [&](const char* filter) { return full_name.find(filter) != std::string::npos; };
        if (!filters.empty() && std::none_of(filters.begin(), filters.end(), selects)) continue;
        if (under_address_sanitizer && test.large && filters.empty()) {
            fmt::print("Too slow under AddressSanitizer, and so run only if named: {}\n", full_name);
            continue;
        }

        if (suite == nullptr || suite_names.back() != suite_of(test)) {
            suite = suite_create(suite_names.emplace_back(suite_of(test)).c_str());
            srunner_add_suite(runner, suite);
        }
        TCase* one = tcase_create(suite_names.back().c_str());
        tcase_set_timeout(one, timeout_seconds);
        tests.push_back({test.name, run_case, test.place.file, test.place.line});
        tcase_add_loop_test(one, &tests.back(), index, index + 1);
        suite_add_tcase(suite, one);
    }
    std::fflush(stdout);
    srunner_run_all(runner, CK_ENV);
    const bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

bool add(const Case& test) noexcept {
    all_cases().push_back(test);
    return true;
}

void set_context(std::string context) {
    failure_context = std::move(context);
}

void fail_at(Place place, std::string_view message) {
    const std::string text = printable(message, 2000) + (failure_context.empty() ? "" : " (" + failure_context + ")");
    _ck_assert_failed(place.file, place.line, "", "%s", text.c_str());
    std::abort();
}

void check_contains(Place place, const char* what, std::string_view text, std::string_view part) {
    if (text.find(part) == std::string_view::npos) {
        fail_at(place, fmt::format("{} is {}, which lacks {}", what, show(text), show(part)));
    }
}

}  // namespace pmix_custom::test

int main(int argc, char** argv) {
    return pmix_custom::test::run_selected(std::span(argv, argc).subspan(1));
}
