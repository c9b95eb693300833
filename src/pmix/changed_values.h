// Notices a rank that puts a key anew with another value.
//
// A client with the hash store keeps each value that it has got, and never asks again. Stock's clients on libpmix 4
// read the shared store instead, and so see the new value. From libpmix 5 on, they are as stale as ours.
#pragma once

#include <map>
#include <string>

#include "job/ids.h"

namespace pmix_custom::pmix {

class ChangedValues {
public:
    // All local ranks of a fence have come to it.
    void on_fence(bool collects);
    // A task's next program may reuse the keys of its last. It starts with nothing cached, and so do its peers.
    void on_new_program(Rank rank);

private:
    struct Value {
        size_t digest = 0;
        bool is_last_programs = false;
    };

    void compare(Rank rank, const std::map<std::string, size_t>& digests);

    std::map<Rank, std::map<std::string, Value>> values_;
    uint64_t quiet_barriers_ = 0;  // since a look last found a new key
    bool told_ = false;
};

}  // namespace pmix_custom::pmix
