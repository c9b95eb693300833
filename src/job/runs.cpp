#include "job/runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

constexpr size_t max_digits = 9;
constexpr size_t max_prefix_bytes = 255;

uint32_t repeats_at(const std::vector<uint32_t>& sequence, size_t start) {
    size_t end = start;
    while (end < sequence.size() && sequence[end] == sequence[start]) ++end;
    return static_cast<uint32_t>(end - start);
}

std::string name_in(const NameRun& run, uint32_t index) {
    if (run.digits == 0) return run.prefix;
    return fmt::format("{}{:0{}}", run.prefix, uint64_t{run.first} + index, unsigned{run.digits});
}

}  // namespace

std::vector<Run> runs_of(const std::vector<uint32_t>& sequence) {
    std::vector<Run> runs;
    for (size_t at = 0; at < sequence.size();) {
        Run run{sequence[at], 0, repeats_at(sequence, at), 1};
        while (at < sequence.size() && sequence[at] == run.first + run.values && repeats_at(sequence, at) == run.each) {
            ++run.values;
            at += run.each;
        }
        Run* last = runs.empty() ? nullptr : &runs.back();
        if (last != nullptr && last->first == run.first && last->values == run.values && last->each == run.each) {
            ++last->rounds;
        } else {
            runs.push_back(run);
        }
    }
    return runs;
}

PackedSequence pack(const std::vector<uint32_t>& sequence) {
    std::vector<Run> runs = runs_of(sequence);
    if (runs.size() * sizeof(Run) <= sequence.size() * sizeof(uint16_t)) return {std::move(runs), {}};
    return {{}, {sequence.begin(), sequence.end()}};
}

std::optional<std::vector<uint32_t>> unpack(const PackedSequence& packed, size_t max_length) {
    if (packed.plain.size() > max_length) return std::nullopt;
    std::vector<uint32_t> sequence(packed.plain.begin(), packed.plain.end());
    for (const Run& run : packed.runs) {
        const uint64_t round_length = uint64_t{run.values} * run.each;
        if (round_length == 0 || run.rounds > (max_length - sequence.size()) / round_length) return std::nullopt;
        for (uint32_t round = 0; round < run.rounds; ++round) {
            for (uint32_t i = 0; i < run.values; ++i) sequence.insert(sequence.end(), run.each, run.first + i);
        }
    }
    return sequence;
}

std::vector<NameRun> pack_names(const std::vector<std::string>& names) {
    std::vector<NameRun> runs;
    for (const std::string& name : names) {
        if (!runs.empty() && name_in(runs.back(), runs.back().count) == name) {
            ++runs.back().count;
            continue;
        }
        const size_t digits = std::min(name.size() - (name.find_last_not_of("0123456789") + 1), max_digits);
        const size_t stem = name.size() - digits;
        runs.push_back({name.substr(0, stem), static_cast<uint8_t>(digits),
                        parse_number<uint32_t>(std::string_view(name).substr(stem)).value_or(0), 1});
    }
    return runs;
}

std::optional<std::vector<std::string>> unpack_names(const std::vector<NameRun>& runs, size_t max_count) {
    std::vector<std::string> names;
    for (const NameRun& run : runs) {
        if (run.count > max_count - names.size() || run.digits > max_digits || run.prefix.size() > max_prefix_bytes) {
            return std::nullopt;
        }
        for (uint32_t i = 0; i < run.count; ++i) names.push_back(name_in(run, i));
    }
    return names;
}

}  // namespace pmix_custom
