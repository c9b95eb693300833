// The result of one check, and the lines in which a task passes such things to the tool through srun's output.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_custom::cli {

// From best to worst.
enum class Outcome { ok, skipped, warning, failed };

std::string_view to_string(Outcome outcome);

struct Finding {
    std::string check;
    Outcome outcome = Outcome::ok;
    std::string detail;
    std::string remedy = {};

    bool operator==(const Finding&) const = default;
};

// A record's form stays the same in every release, since the nodes may have another than the tool.
struct Record {
    std::string kind;
    std::string node;
    std::vector<std::string> values;
};

// Writes one line, in this node's name.
void send_record(const std::string& kind, const std::vector<std::string>& values);
void send_finding(const Finding& finding);

// Nothing if the line is someone else's. All text is made printable.
std::optional<Record> record_in(std::string_view line);
std::optional<Finding> finding_in(const Record& record);

}  // namespace pmix_custom::cli
