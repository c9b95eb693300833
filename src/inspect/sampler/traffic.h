// Counts the bytes that a node's ranks move without a read or a write that /proc would count.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>

#include "base/result.h"

namespace pmix_custom::sampler {

// What the TCP sockets with these inodes have received, and have had acknowledged. Sees our own network namespace only.
Result<uint64_t> tcp_bytes(const std::set<uint64_t>& sockets);

// What the node's RDMA ports have sent and received, for any job or file system.
uint64_t rdma_bytes(const std::filesystem::path& devices = "/sys/class/infiniband");

}  // namespace pmix_custom::sampler
