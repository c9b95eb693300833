// Where the ranks are, with those of equal stacks in one group. All its text comes from the users' programs.
#pragma once

#include <string>
#include <vector>

#include "job/layout.h"

namespace pmix_custom {

struct StackFrame {
    static constexpr size_t max_text_bytes = 160;

    std::string function;  // or its offset in the module
    std::string source;    // "solver.c:120", if the program says
    std::string module;    // the file's name, without its directory

    bool operator==(const StackFrame&) const = default;
    static auto fields(auto& m) { return std::tie(m.function, m.source, m.module); }
};

struct StackGroup {
    static constexpr size_t max_frames = 48;

    RankSet ranks;
    std::string note;                // why there are no frames
    std::vector<StackFrame> frames;  // innermost first, from the call into MPI if there is one
    std::vector<StackFrame> inside;  // where one of the ranks was within that call, which changes all the time

    static auto fields(auto& m) { return std::tie(m.ranks, m.note, m.frames, m.inside); }
};

class StackPicture {
public:
    // Beyond this, groups of middling size are folded into one without frames.
    static constexpr size_t max_groups = 128;

    void add(StackGroup group);
    void add(const StackPicture& other);

    // The smallest first, since that is usually the culprit.
    const std::vector<StackGroup>& groups() const { return groups_; }
    RankSet ranks() const;

    // Whether a picture that came off the wire keeps to its bounds, and has only ranks below `size`.
    bool valid_for(uint32_t size) const;

    // A few dozen printable lines at most, unless `in_full`.
    std::vector<std::string> describe(const Layout& layout, bool in_full) const;

    static auto fields(auto& m) { return std::tie(m.groups_); }

private:
    void insert(StackGroup group);

    std::vector<StackGroup> groups_;
};

}  // namespace pmix_custom
