#include "job/stacks.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

constexpr std::string_view folded = "other stacks, too many to tell apart";

void describe_frames(const std::vector<StackFrame>& frames, size_t most, std::vector<std::string>& lines) {
    constexpr size_t widest = 40;
    const size_t shown = std::min(frames.size(), most);
    size_t width = 0;
    for (size_t at = 0; at < shown; ++at) width = std::clamp(frames[at].function.size(), width, widest);
    for (size_t at = 0; at < shown; ++at) {
        const auto& [function, source, module] = frames[at];
        lines.push_back(fmt::format("    {:{}}  {}", printable(function), std::max<size_t>(width, 1),
                                    printable(source.empty() ? module : source)));
    }
    if (shown < frames.size()) lines.push_back(fmt::format("    and {} more frames", frames.size() - shown));
}

}  // namespace

void StackPicture::insert(StackGroup group) {
    const auto same = std::find_if(groups_.begin(), groups_.end(), [&](const StackGroup& known) {
        return known.note == group.note && known.frames == group.frames;
    });
    if (same != groups_.end()) {
        group.ranks = group.ranks.with(same->ranks);
        groups_.erase(same);
    }
    const auto order = [](const StackGroup& of) { return std::pair(of.ranks.size(), of.ranks.ranges().front()); };
    groups_.insert(std::ranges::upper_bound(groups_, order(group), {}, order), std::move(group));
}

void StackPicture::add(StackGroup group) {
    if (!group.ranks.empty()) insert(std::move(group));
    while (groups_.size() > max_groups) {
        const auto middle = groups_.begin() + max_groups / 2;
        const auto given_up = middle->note == folded ? middle + 1 : middle;
        StackGroup rest{given_up->ranks, std::string(folded), {}, {}};
        groups_.erase(given_up);
        insert(std::move(rest));
    }
}

void StackPicture::add(const StackPicture& other) {
    for (const StackGroup& group : other.groups_) add(group);
}

RankSet StackPicture::ranks() const {
    RankSet all;
    for (const StackGroup& group : groups_) all = all.with(group.ranks);
    return all;
}

bool StackPicture::valid_for(uint32_t size) const {
    return groups_.size() <= max_groups && std::all_of(groups_.begin(), groups_.end(), [&](const StackGroup& group) {
               return !group.ranks.empty() && group.ranks.valid_for(size) &&
                      std::max(group.frames.size(), group.inside.size()) <= StackGroup::max_frames;
           });
}

std::vector<std::string> StackPicture::describe(const Layout& layout, bool in_full) const {
    constexpr size_t most_groups = 6;
    constexpr size_t most_frames = 10;
    std::vector<std::string> lines;
    for (size_t at = 0; at < groups_.size(); ++at) {
        // The largest group stays, since it shows what the others should be doing.
        if (!in_full && at + 1 == most_groups && groups_.size() > most_groups) {
            lines.push_back(fmt::format("  and {} more groups", groups_.size() - most_groups));
            at = groups_.size() - 1;
        }
        const StackGroup& group = groups_[at];
        lines.push_back(fmt::format("  {}{}{}", printable(layout.describe(group.ranks), 2000),
                                    group.note.empty() ? "" : ": ", printable(group.note)));
        describe_frames(group.frames, in_full ? StackGroup::max_frames : most_frames, lines);
    }
    return lines;
}

}  // namespace pmix_custom
