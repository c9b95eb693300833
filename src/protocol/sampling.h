// What an agent and its sampler say to each other.
//
//     pmix-custom-sampler RELEASE MEMORY_BYTES RANK:PID...
//     pmix-custom-sampler RELEASE MEMORY_BYTES --core DIRECTORY RANK:PID
//
// Its standard output takes datagrams. Each is a StackGroup of one thread, and a process's main thread comes last.
#pragma once

#include <string_view>

namespace pmix_custom::sampling {

inline constexpr std::string_view of_core = "--core";

// Exit codes
inline constexpr int out_of_memory = 3;
inline constexpr int other_release = 4;  // than that of the agent, which started before an upgrade

}  // namespace pmix_custom::sampling
