// What this node's ranks had committed when we last looked, so that we can tell what is new and what has changed.
#pragma once

#include <map>
#include <string>

#include "modex/library.h"

namespace pmix_custom::modex {

class History {
public:
    struct News {
        std::vector<Values> added;  // by local rank
        bool has_changes = false;   // a key has another value
        // Those such keys that had their old values from the same program, and so may have been read under both.
        std::vector<std::string> put_anew = {};
    };

    explicit History(size_t local_ranks) : ranks_(local_ranks) {}

    News compare(const std::vector<Values>& committed);
    // A task's next program may reuse the keys of its last. It starts with nothing cached, and so do its peers.
    void on_new_program(uint32_t local_rank);

private:
    struct Known {
        size_t digest = 0;
        bool is_last_programs = false;
    };

    std::vector<std::map<std::string, Known, std::less<>>> ranks_;
};

}  // namespace pmix_custom::modex
