// What this node's ranks have committed, as libpmix holds it.
#pragma once

#include "pmix/bridge.h"

namespace pmix_custom::pmix {

// The data of a local rank, in the form that answers a get on another node. It waits for the rank's first commit, and
// fails if the rank finishes without one.
void when_committed(Rank rank, Callback<Bytes> done);
// To be told of each change in a local rank's state.
void give_up_if_gone(Rank rank);

// Whether such data has a value for `key`.
bool holds_key(const Bytes& data, const std::string& key);

// The keys of a local rank that other nodes may get, apart from those that the standard reserves. It does not wait.
void list_keys(Rank rank, std::function<void(std::vector<std::string>)> done);

// Likewise all that any rank may get, each with a digest of its value.
void digest_values(Rank rank, std::function<void(std::map<std::string, size_t>)> done);

// Open MPI puts all of these before its first fence. It asks for a rank's by naming the rank, and for those of other
// nodes without PMIX_IMMEDIATE.
bool is_open_mpi_key(std::string_view key);

}  // namespace pmix_custom::pmix
