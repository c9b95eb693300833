#include "job/rank_set.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {

RankSet RankSet::of(std::vector<Rank> ranks) {
    std::sort(ranks.begin(), ranks.end());
    RankSet set;
    for (const Rank rank : ranks) {
        if (!set.empty() && rank - set.ranges_.back().last <= 1) {
            set.ranges_.back().last = rank;
        } else {
            set.ranges_.push_back({rank, rank});
        }
    }
    return set;
}

RankSet RankSet::all(uint32_t size) {
    RankSet set;
    if (size > 0) set.ranges_.push_back({0, size - 1});
    return set;
}

RankSet RankSet::with(const RankSet& more) const {
    std::vector<Range> both;
    std::merge(ranges_.begin(), ranges_.end(), more.ranges_.begin(), more.ranges_.end(), std::back_inserter(both));
    RankSet united;
    for (const Range& range : both) {
        const bool touches = !united.empty() && range.first <= united.ranges_.back().last + 1;
        if (!touches) united.ranges_.push_back(range);
        united.ranges_.back().last = std::max(united.ranges_.back().last, range.last);
    }
    return united;
}

size_t RankSet::size() const {
    size_t total = 0;
    for (const Range& range : ranges_) total += size_t{range.last} - range.first + 1;
    return total;
}

bool RankSet::contains(Rank rank) const {
    const auto range =
        std::partition_point(ranges_.begin(), ranges_.end(), [rank](const Range& r) { return r.last < rank; });
    return range != ranges_.end() && range->first <= rank;
}

std::vector<Rank> RankSet::expand() const {
    std::vector<Rank> ranks;
    for (const Range& range : ranges_) {
        for (uint64_t rank = range.first; rank <= range.last; ++rank) ranks.push_back(static_cast<Rank>(rank));
    }
    return ranks;
}

bool RankSet::valid_for(uint32_t size) const {
    uint64_t lowest = 0;
    for (const Range& range : ranges_) {
        if (range.first < lowest || range.last < range.first || range.last >= size) return false;
        lowest = uint64_t{range.last} + 2;
    }
    return true;
}

std::string RankSet::describe() const {
    return empty() ? "no rank" : (size() == 1 ? "rank " : "ranks ") + numbers();
}

std::string RankSet::numbers() const {
    constexpr size_t most_ranges = 8;
    std::vector<std::string> shown;
    size_t hidden = size();
    for (const Range& range : ranges_) {
        if (shown.size() == most_ranges) break;
        shown.push_back(range.first == range.last ? std::to_string(range.first)
                                                  : fmt::format("{}-{}", range.first, range.last));
        hidden -= size_t{range.last} - range.first + 1;
    }
    return list_some(shown, shown.size() + hidden);
}

}  // namespace pmix_custom
