// What happens to a PMIx fence that collects data.
//
// Each node brings libpmix's blob of its ranks' values, and libpmix gets the blobs of the other nodes. While the short
// cut is open, a node also brings the values that are new, and every agent keeps those to answer gets from. In a large
// step it then leaves the blob out, since storing every rank's values would take libpmix longer than all else. A key
// that might be put twice, or a task's second program, closes the short cut for good. If that finds blobs left out, the
// nodes go round once more with them.
#pragma once

#include <set>

#include "modex/library.h"
#include "modex/short_cut.h"
#include "node/node.h"

namespace pmix_custom::modex {

// What libpmix has handed over with a fence that collects data.
struct Collected {
    Bytes blob;
    bool needs_blobs = false;  // some client's gets go to libpmix without our seeing them
    bool is_partial = false;   // from libpmix 7 on, a blob has only what the last one of the same ranks did not
};

class Fences {
public:
    Fences(Node& node, Library& library, ShortCut& short_cut);

    // `done` gets what libpmix is to store.
    void join(const CollectiveId& id, const std::optional<Collected>& collected, Callback<Bytes> done);

    // How long a get without PMIX_TIMEOUT waits for a key that its rank has not committed.
    std::chrono::seconds patience_for_keys() const { return patience_for_keys_; }

private:
    // The keys that earlier fences have brought, by local rank.
    using Keys = std::vector<std::set<std::string, std::less<>>>;

    void read_new_values(Readers readers, std::function<void(const ByLocalRank&)> done);
    void meet(const CollectiveId& id, const std::optional<fence::Part>& own, const std::optional<Bytes>& own_blob,
              Callback<Bytes> done);
    void conclude(CollectiveId id, const std::vector<fence::Part>& parts, const std::optional<Bytes>& own_blob,
                  Callback<Bytes> done);

    Node& node_;
    const Step& step_;
    Library& library_;
    ShortCut& short_cut_;
    std::map<Readers, Keys> seen_;
    Bytes left_out_;  // the partial blobs that the other nodes' libpmix has not been given, end to end
    std::chrono::seconds patience_for_keys_ = 1s;
};

}  // namespace pmix_custom::modex
