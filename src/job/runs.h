// Run-length forms of a layout's parts, so that its size follows its irregularity and not its rank count.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace pmix_custom {

// The values first, first + 1, ... (`values` of them), each `each` times in a row, and the whole `rounds` times over.
// Slurm's block, cyclic and plane distributions are one or two of these.
struct Run {
    uint32_t first = 0;
    uint32_t values = 0;
    uint32_t each = 0;
    uint32_t rounds = 0;

    static auto fields(auto& m) { return std::tie(m.first, m.values, m.each, m.rounds); }
};

std::vector<Run> runs_of(const std::vector<uint32_t>& sequence);

// A sequence of 16-bit values, in whichever form is shorter.
struct PackedSequence {
    std::vector<Run> runs;
    std::vector<uint16_t> plain;

    static auto fields(auto& m) { return std::tie(m.runs, m.plain); }
};

PackedSequence pack(const std::vector<uint32_t>& sequence);
std::optional<std::vector<uint32_t>> unpack(const PackedSequence& packed, size_t max_length);

// `count` names that end in consecutive numbers, padded to `digits`. With no digits, just the prefix.
struct NameRun {
    std::string prefix;
    uint8_t digits = 0;
    uint32_t first = 0;
    uint32_t count = 0;

    static auto fields(auto& m) { return std::tie(m.prefix, m.digits, m.first, m.count); }
};

std::vector<NameRun> pack_names(const std::vector<std::string>& names);
std::optional<std::vector<std::string>> unpack_names(const std::vector<NameRun>& runs, size_t max_count);

}  // namespace pmix_custom
