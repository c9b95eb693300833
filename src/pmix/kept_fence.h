// A large step's fence result, kept in the agent. libpmix would spend seconds and gigabytes on storing it, and a rank
// asks for few of its peers. So the fence ends without data, and libpmix's later requests are answered from here.
//
// libpmix does not pass on a get that is immediate, and never asks again for what it holds. So the result is kept only
// if every key is Open MPI's and no node can hold an older value. The nodes settle that by a vote, which is the fence's
// first round. The second round carries the data, in our form or in libpmix's.
#pragma once

#include <optional>
#include <vector>

#include "base/result.h"
#include "protocol/collective.h"

namespace pmix_custom::pmix {

class KeptFence {
public:
    // For a collecting fence of the whole step. `collected` is libpmix's data of this node, and `done` gets what
    // libpmix is to store.
    void join(const CollectiveId& id, const Bytes& collected, Callback<Bytes> done);

    // A rank's data, if it is kept and has the key.
    std::optional<Bytes> find(Rank rank, const std::string& key) const;

    // Another node's libpmix may now hold data of our ranks.
    void data_has_left() { data_has_left_ = true; }

private:
    // This node's part in our form, if all of it is Open MPI's.
    using Own = std::optional<Bytes>;

    static void gather(const std::function<void(const Own&)>& done);
    collective::Vote vote_on(const Own& own) const;
    void conclude(CollectiveId id, const Bytes& votes, const Own& own, const Bytes& collected, Callback<Bytes> done);
    Result<> keep(const Rope& result);

    std::vector<Bytes> values_by_node_;  // empty unless a result is kept
    bool data_has_left_ = false;
};

}  // namespace pmix_custom::pmix
