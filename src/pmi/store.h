// One node's copy of a key-value space.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "base/bytes.h"
#include "base/result.h"

namespace pmix_custom::pmi {

class Store {
public:
    // An entry costs its key, its value and this, so that tiny ones can't take unbounded memory.
    static constexpr size_t entry_overhead = 64;

    explicit Store(size_t max_bytes) : max_bytes_(max_bytes) {}

    const std::string* find(const std::string& key) const;

    // Both replace an earlier value, and fail with `too_large` if the store is full. Only a put goes to other nodes.
    Result<> put(const std::string& key, const std::string& value);
    Result<> keep(const std::string& key, const std::string& value);

    // What has been put since the last call.
    Bytes take_pending_puts();

    // Keeps the pending puts of any number of stores, end to end.
    Result<> merge(const Bytes& puts);

private:
    size_t max_bytes_;
    size_t bytes_ = 0;
    std::unordered_map<std::string, std::string> entries_;
    std::unordered_set<std::string> pending_puts_;
};

}  // namespace pmix_custom::pmi
