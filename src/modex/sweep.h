// Tells from a client's gets whether it is going through its peers, one after another. Only then is it sent values that
// it has not asked for: it keeps over 2 KB for each rank, and it never asks again for a value that it has.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "job/ids.h"

namespace pmix_custom::modex {

class Sweep {
public:
    // A ring asks for two ranks. A halo exchange asks for three in a row, and for 26 in all.
    static constexpr uint32_t ranks_of_own_node = 3;
    static constexpr uint32_t ranks_in_a_row = 4;
    static constexpr uint32_t ranks_in_any_order = 64;
    static constexpr uint32_t first_window = 128;
    static constexpr uint32_t widest_window = 1024;

    void note_get_on_own_node(Rank wanted) {
        if (wanted != last_local_ && local_gets_ < ranks_of_own_node) ++local_gets_;
        last_local_ = wanted;
    }

    // A client that has swept once is taken to sweep again, as each round of an allgather does.
    void note_get_elsewhere(Rank wanted) {
        if (window_ > 0) return void(window_ = widest_window);
        const Rank last = last_.value_or(wanted);
        // The rank between two may be the client's own, or one of its node.
        const uint32_t distance = std::max(wanted, last) - std::min(wanted, last);
        if (distance > 0 || !last_) ++gets_;
        if (distance > 0) run_ = distance <= 2 ? run_ + 1 : 1;
        descends_ = wanted < last && distance <= 2;
        last_ = wanted;
        if (run_ >= ranks_in_a_row || gets_ >= ranks_in_any_order) window_ = first_window;
    }

    // MPI_Init goes through the ranks of its own node, and through no others.
    bool covers_own_node() const { return window_ > 0 || local_gets_ == ranks_of_own_node; }
    // How many ranks of other nodes to send along with a wanted one, and whether those below it or above.
    uint32_t window() const { return window_; }
    bool descends() const { return descends_; }

private:
    std::optional<Rank> last_local_;
    uint32_t local_gets_ = 0;
    std::optional<Rank> last_;
    uint32_t gets_ = 0;
    uint32_t run_ = 1;
    uint32_t window_ = 0;
    bool descends_ = false;
};

}  // namespace pmix_custom::modex
