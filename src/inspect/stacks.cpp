#include "inspect/stacks.h"

#include <algorithm>
#include <map>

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

// What the main threads of one command have in common.
struct Processes {
    RankSet ranks;
    size_t count = 0;
};

// " (app)", " (python3, 3 processes)", " (python3, pid 4711)" or " (app, 12 other threads)"
std::string whose_threads(const StackGroup& group, const Processes& all) {
    if (group.command.empty()) return {};
    std::string which;
    if (!group.is_main_thread) {
        which = group.count == 1 ? ", another thread" : fmt::format(", {} other threads", group.count);
    } else if (all.count > all.ranks.size()) {
        which = group.count == 1 ? fmt::format(", pid {}", group.pid) : fmt::format(", {} processes", group.count);
    }
    return fmt::format(" ({}{})", printable(group.command), which);
}

void describe_group(const StackGroup& group, const std::string& heading, size_t most_frames,
                    std::vector<std::string>& lines) {
    const std::string note = printable(group.note);
    if (group.frames.empty()) return lines.push_back(fmt::format("  {}{}{}", heading, note.empty() ? "" : ": ", note));
    lines.push_back("  " + heading);
    std::vector<StackFrame> frames = group.frames;
    // One thread's exact place can be shown. Its last frame is the group's first, with the line.
    if (group.doing == StackGroup::Doing::computing && group.count == 1 && !group.inside.empty()) {
        frames.erase(frames.begin());
        frames.insert(frames.begin(), group.inside.begin(), group.inside.end());
    }
    describe_frames(frames, most_frames, lines);
    if (!note.empty()) lines.push_back(fmt::format("    [{}]", note));
}

}  // namespace

StackGroup StackGroup::unseen(const RankSet& ranks, std::string why) {
    StackGroup group{ranks, std::move(why)};
    group.count = static_cast<uint32_t>(ranks.size());
    return group;
}

void StackPicture::insert(StackGroup group) {
    const auto place = [](const StackGroup& of) {
        return std::tie(of.is_main_thread, of.doing, of.command, of.note, of.frames);
    };
    const auto same = std::ranges::find(groups_, place(group), place);
    if (same != groups_.end()) {
        group.ranks = group.ranks.with(same->ranks);
        group.count += same->count;
        groups_.erase(same);
    }
    const auto order = [](const StackGroup& of) {
        return std::tuple(of.ranks.size(), !of.is_main_thread, of.count, of.ranks.ranges().front());
    };
    groups_.insert(std::ranges::upper_bound(groups_, order(group), {}, order), std::move(group));
}

void StackPicture::add(StackGroup group) {
    if (!group.ranks.empty()) insert(std::move(group));
    while (groups_.size() > max_groups) {
        // Two groups may be folds already: that of main threads, and that of others.
        auto given_up = groups_.begin() + max_groups / 2;
        for (int skipped = 0; skipped < 2 && given_up->note == folded; ++skipped) ++given_up;
        StackGroup rest{given_up->ranks, std::string(folded)};
        rest.is_main_thread = given_up->is_main_thread;
        rest.count = given_up->count;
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
    std::map<std::string, Processes> by_command;
    for (const StackGroup& group : groups_) {
        Processes& all = by_command[group.command];
        if (group.is_main_thread) all = {all.ranks.with(group.ranks), all.count + group.count};
    }
    std::vector<const StackGroup*> shown;
    size_t idle_threads = 0;
    for (const StackGroup& group : groups_) {
        if (!in_full && group.doing == StackGroup::Doing::idle && group.ranks == by_command[group.command].ranks) {
            idle_threads += group.count;
        } else {
            shown.push_back(&group);
        }
    }

    std::vector<std::string> lines;
    for (size_t at = 0; at < shown.size(); ++at) {
        // The largest group stays, since it shows what the others should be doing.
        if (!in_full && at + 1 == most_groups && shown.size() > most_groups) {
            lines.push_back(fmt::format("  and {} more groups", shown.size() - most_groups));
            at = shown.size() - 1;
        }
        const StackGroup& group = *shown[at];
        describe_group(group,
                       printable(layout.describe(group.ranks), 2000) + whose_threads(group, by_command[group.command]),
                       in_full ? StackGroup::max_frames : most_frames, lines);
    }
    if (idle_threads > 0)
        lines.push_back(fmt::format("  and {} idle thread{}", idle_threads, idle_threads == 1 ? "" : "s"));
    return lines;
}

}  // namespace pmix_custom
