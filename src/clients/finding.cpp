#include "clients/finding.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace pmix_custom::cli {
namespace {

constexpr std::array<std::string_view, 4> outcome_names = {"ok", "skipped", "warning", "failed"};
constexpr std::string_view record_marker = "pmix-custom-record";
constexpr size_t max_value_bytes = size_t{64} << 10U;  // a scattered node list is long

}  // namespace

std::string_view to_string(Outcome outcome) {
    return outcome_names.at(static_cast<size_t>(outcome));
}

void send_record(const std::string& kind, const std::vector<std::string>& values) {
    const char* node = std::getenv("SLURMD_NODENAME");
    std::string line(record_marker);
    // The '=' keeps an empty value's place.
    const auto add = [&](std::string_view value) { line += "\t=" + printable(value, max_value_bytes); };
    add(kind);
    add(node == nullptr ? "" : node);
    for (const std::string& value : values) add(value);
    std::puts(line.c_str());
    std::fflush(stdout);
}

void send_finding(const Finding& finding) {
    send_record("finding", {finding.check, std::string(to_string(finding.outcome)), finding.detail, finding.remedy});
}

std::optional<Record> record_in(std::string_view line) {
    // srun --label puts a number first.
    const size_t start = line.find(record_marker);
    if (start == std::string_view::npos) return std::nullopt;
    std::vector<std::string> values;
    for (const std::string_view field : split(line.substr(start + record_marker.size()), "\t")) {
        values.push_back(printable(field.substr(1), max_value_bytes));
    }
    if (values.size() < 2) return std::nullopt;
    return Record{values[0], values[1], {values.begin() + 2, values.end()}};
}

std::optional<Finding> finding_in(const Record& record) {
    if (record.kind != "finding" || record.values.size() < 4) return std::nullopt;
    for (size_t i = 0; i < outcome_names.size(); ++i) {
        if (record.values[1] != outcome_names[i]) continue;
        return Finding{record.values[0], static_cast<Outcome>(i), record.values[2], record.values[3]};
    }
    return std::nullopt;
}

}  // namespace pmix_custom::cli
