// What a coordinator does for its ranks beyond their own step. The coordinators of one job use the same messages
// among themselves.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/rank_set.h"
#include "peer/message_type.h"

namespace pmix_custom::service {

// Who may see a name or an event.
enum class Scope : uint8_t { process, node, step, job };

// How long a name lasts. None outlasts its publisher's srun.
enum class Persistence : uint8_t { first_read, process, step };

struct Value {
    bool is_text = true;  // or else packed by libpmix
    Bytes content;

    static auto fields(auto& m) { return std::tie(m.is_text, m.content); }
};

// Refused with `exists` if a key is taken in that scope.
struct Publish {
    static constexpr auto type = MessageType::publish;
    using Reply = Empty;
    Rank publisher = 0;
    Scope scope = Scope::job;
    Persistence persistence = Persistence::step;
    std::map<std::string, Value> entries;

    static auto fields(auto& m) { return std::tie(m.publisher, m.scope, m.persistence, m.entries); }
};

struct Found {
    std::string key;
    Value value;
    ProcessId publisher;

    static auto fields(auto& m) { return std::tie(m.key, m.value, m.publisher); }
};

// Refused with `not_found` if no key is there, or with `timed_out` if fewer than `wait_for` appear in time.
struct Lookup {
    static constexpr auto type = MessageType::lookup;
    using Reply = std::vector<Found>;
    ProcessId seeker;
    std::string node_name;
    Scope scope = Scope::job;
    std::vector<std::string> keys;
    uint32_t wait_for = 0;
    uint32_t wait_seconds = 0;

    static auto fields(auto& m) { return std::tie(m.seeker, m.node_name, m.scope, m.keys, m.wait_for, m.wait_seconds); }
};

// No keys means all of the publisher's. Refused with `not_found` if it has none of those given.
struct Unpublish {
    static constexpr auto type = MessageType::unpublish;
    using Reply = Empty;
    Rank publisher = 0;
    std::vector<std::string> keys;

    static auto fields(auto& m) { return std::tie(m.publisher, m.keys); }
};

// What a rank has committed. It goes straight to the rank's node, or to another step by way of the coordinators.
struct Fetch {
    static constexpr auto type = MessageType::fetch;
    using Reply = Bytes;
    ProcessId process;

    static auto fields(auto& m) { return std::tie(m.process); }
};

struct Program {
    std::vector<std::string> argv;  // the first is also the program, which is sought in PATH
    Environment environment;        // on top of the step's
    std::string directory;          // empty: srun's
    std::vector<std::string> hosts;
    uint32_t count = 0;

    static auto fields(auto& m) { return std::tie(m.argv, m.environment, m.directory, m.hosts, m.count); }
};

// Answered once every new rank has started its program.
struct Spawn {
    static constexpr auto type = MessageType::spawn;
    using Reply = StepId;
    Rank parent = 0;
    std::vector<Program> programs;

    static auto fields(auto& m) { return std::tie(m.parent, m.programs); }
};

}  // namespace pmix_custom::service
