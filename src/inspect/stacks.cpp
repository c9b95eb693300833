#include "inspect/stacks.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/text.h"

namespace pmix_custom {
namespace {

constexpr std::string_view folded = "other stacks, too many to tell apart";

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
    // One thread's exact place can be shown. The last frame inside is the group's first, with the line.
    if (group.doing == StackGroup::Doing::computing && group.count == 1 && !group.inside.empty()) {
        frames.erase(frames.begin());
        frames.insert(frames.begin(), group.inside.begin(), group.inside.end());
    }
    for (std::string& line : describe_frames(shortened(std::move(frames), most_frames), group.note))
        lines.push_back(std::move(line));
}

// The first `room` of `groups`. With `keep_last` the last is among them, since it shows what the others should be
// doing.
template <class Describe>
void describe_some(const std::vector<const StackGroup*>& groups, size_t room, bool keep_last, const char* noun,
                   std::vector<std::string>& lines, Describe describe) {
    const size_t left_out = groups.size() - std::min(groups.size(), room);
    const size_t first = left_out > 0 && keep_last ? room - 1 : groups.size() - left_out;
    for (size_t at = 0; at < first; ++at) describe(*groups[at]);
    if (left_out == 0) return;
    lines.push_back(fmt::format("  and {} more group{}{}", left_out, left_out == 1 ? "" : "s", noun));
    if (keep_last) describe(*groups.back());
}

}  // namespace

std::vector<StackFrame> shortened(std::vector<StackFrame> frames, size_t most) {
    constexpr size_t innermost = 3;
    if (frames.size() <= most) return frames;
    const StackFrame gap{"...", {}, {}};
    std::vector<size_t> by_worth(frames.size());
    std::iota(by_worth.begin(), by_worth.end(), 0);
    std::ranges::stable_sort(by_worth, {}, [&](size_t at) {
        return std::pair(at >= innermost && at + 1 < frames.size(), !frames[at].is_own);
    });
    // The gaps take room too.
    for (size_t count = most;; --count) {
        const std::set<size_t> kept(by_worth.begin(), by_worth.begin() + static_cast<long>(count));
        std::vector<StackFrame> result;
        for (size_t at = 0; at < frames.size(); ++at) {
            const StackFrame& next = kept.contains(at) ? frames[at] : gap;
            if (next != gap || result.empty() || result.back() != gap) result.push_back(next);
        }
        if (result.size() <= most || count == 0) return result;
    }
}

std::vector<std::string> describe_frames(const std::vector<StackFrame>& frames, const std::string& note) {
    constexpr size_t widest = 40;
    size_t width = 1;
    for (const StackFrame& frame : frames) width = std::clamp(frame.function.size(), width, widest);
    std::vector<std::string> lines;
    for (const StackFrame& frame : frames) {
        const std::string name = printable(frame.function);
        const std::string place = printable(frame.source.empty() ? frame.module : frame.source);
        lines.push_back(place.empty() ? "    " + name : fmt::format("    {:{}}  {}", name, width, place));
    }
    if (!note.empty()) lines.push_back(fmt::format("    [{}]", printable(note)));
    return lines;
}

std::string describe_tasks(const Layout& layout, const RankSet& tasks, bool of_launcher) {
    constexpr std::string_view rank = "rank";
    std::string text = printable(layout.describe(tasks), 2000);
    if (of_launcher && text.starts_with(rank)) text.replace(0, rank.size(), "task");
    return text;
}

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
        if (same->ranks.ranges().front().first <= group.ranks.ranges().front().first) group.pid = same->pid;
        group.ranks = group.ranks.with(same->ranks);
        group.count += same->count;
        groups_.erase(same);
    }
    const auto order = [](const StackGroup& of) {
        return std::tuple(!of.is_main_thread, of.doing == StackGroup::Doing::idle, of.ranks.size(), of.count,
                          of.ranks.ranges().front());
    };
    groups_.insert(std::ranges::upper_bound(groups_, order(group), {}, order), std::move(group));
}

void StackPicture::add(StackGroup group) {
    if (!group.ranks.empty()) insert(std::move(group));
    while (groups_.size() > max_groups) {
        const auto others = std::ranges::find(groups_, false, &StackGroup::is_main_thread);
        // Of other threads, one group may be the fold already. Among main threads, so may the one in the middle.
        auto given_up =
            groups_.end() - others > 2 ? others + (groups_.end() - others) / 2 : groups_.begin() + max_groups / 2;
        if (given_up->note == folded) ++given_up;
        StackGroup rest{given_up->ranks, std::string(folded)};
        rest.is_main_thread = given_up->is_main_thread;
        rest.count = given_up->count;
        groups_.erase(given_up);
        insert(std::move(rest));
    }
}

void StackPicture::add(const StackPicture& other) {
    of_launcher |= other.of_launcher;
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
    constexpr size_t least_other_groups = 2;
    constexpr size_t most_frames = 12;
    std::map<std::string, Processes> by_command;
    for (const StackGroup& group : groups_) {
        Processes& all = by_command[group.command];
        if (group.is_main_thread) all = {all.ranks.with(group.ranks), all.count + group.count};
    }
    std::vector<const StackGroup*> mains;
    std::vector<const StackGroup*> others;
    size_t idle_threads = 0;
    for (const StackGroup& group : groups_) {
        if (!in_full && group.doing == StackGroup::Doing::idle && group.ranks == by_command[group.command].ranks) {
            idle_threads += group.count;
        } else {
            (group.is_main_thread ? mains : others).push_back(&group);
        }
    }

    std::vector<std::string> lines;
    if (of_launcher) {
        lines.emplace_back(
            "  An MPI's own launcher has started these processes. A task is its daemon on one node, with the ranks "
            "there.");
    }
    const auto describe_one = [&](const StackGroup& group) {
        describe_group(
            group, describe_tasks(layout, group.ranks, of_launcher) + whose_threads(group, by_command[group.command]),
            in_full ? StackGroup::max_frames : most_frames, lines);
    };
    const size_t room = in_full ? max_groups : most_groups;
    describe_some(mains, room, true, "", lines, describe_one);
    describe_some(others, std::max(room - std::min(room, mains.size()), least_other_groups), false, " of other threads",
                  lines, describe_one);
    if (idle_threads > 0)
        lines.push_back(fmt::format("  and {} idle thread{}", idle_threads, idle_threads == 1 ? "" : "s"));
    return lines;
}

}  // namespace pmix_custom
