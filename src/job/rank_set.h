// A set of ranks in canonical form: equal sets have equal encodings, however they were written.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

class RankSet {
public:
    struct Range {
        Rank first = 0;
        Rank last = 0;

        auto operator<=>(const Range&) const = default;
        static constexpr bool never_grows = true;
        static auto fields(auto& m) { return std::tie(m.first, m.last); }
    };

    RankSet() = default;
    static RankSet of(std::vector<Rank> ranks);
    static RankSet all(uint32_t size);

    RankSet with(const RankSet& more) const;

    bool empty() const { return ranges_.empty(); }
    size_t size() const;
    bool contains(Rank rank) const;
    const std::vector<Range>& ranges() const { return ranges_; }
    std::vector<Rank> expand() const;

    // Whether a set that came off the wire is canonical, and has only ranks below `size`.
    bool valid_for(uint32_t size) const;

    // "rank 2", or "ranks 0-3, 8, 10 and 40 more".
    std::string describe() const;
    // The text of describe(), without "rank" or "ranks".
    std::string numbers() const;

    auto operator<=>(const RankSet&) const = default;
    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.ranges_); }

private:
    std::vector<Range> ranges_;
};

}  // namespace pmix_custom
