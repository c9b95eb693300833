// What a coordinator does for its ranks beyond their own step. The coordinators of one job use the same messages
// among themselves.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/rank_set.h"
#include "job/rank_state.h"
#include "job/spawn.h"
#include "protocol/message_type.h"

namespace pmix_custom::service {

// Who may see a name or an event.
enum class Scope : uint8_t { process, node, step, job };

// How long a name lasts. None outlasts its publisher's srun.
enum class Persistence : uint8_t { first_read, process, step };

struct PublishedValue {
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
    std::map<std::string, PublishedValue> entries;

    static auto fields(auto& m) { return std::tie(m.publisher, m.scope, m.persistence, m.entries); }
};

struct Found {
    std::string key;
    PublishedValue value;
    ProcessId publisher;

    static auto fields(auto& m) { return std::tie(m.key, m.value, m.publisher); }
};

// Refused with `not_found` if no key is there, or with `timed_out` if none came while it waited for `wait_for`.
struct Lookup {
    static constexpr auto type = MessageType::lookup;
    using Reply = std::vector<Found>;
    ProcessId seeker;
    std::string node_name;
    std::vector<std::string> keys;
    uint32_t wait_for = 0;
    uint32_t wait_seconds = 0;
    std::optional<Scope> clashing_in;  // between coordinators: who has these keys in just this scope?

    static auto fields(auto& m) {
        return std::tie(m.seeker, m.node_name, m.keys, m.wait_for, m.wait_seconds, m.clashing_in);
    }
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
    // The answer always waits for the rank's first commit. It then waits this much longer for one that has `key`.
    std::string key;
    uint32_t wait_seconds = 0;

    static auto fields(auto& m) { return std::tie(m.process, m.key, m.wait_seconds); }
};

// Answered once every new rank has started its program.
struct Spawn {
    static constexpr auto type = MessageType::spawn;
    using Reply = StepId;
    Rank parent = 0;
    std::vector<Program> programs;
    bool from_container = false;

    static auto fields(auto& m) { return std::tie(m.parent, m.programs, m.from_container); }
};

// The reply is the step's encoded layout.
struct DescribeStep {
    static constexpr auto type = MessageType::describe_step;
    using Reply = Bytes;
    StepId step;

    static auto fields(auto& m) { return std::tie(m.step); }
};

// A rank, as another step on its node needs to know it.
struct Neighbour {
    Rank rank = 0;
    uint32_t node_rank = 0;
    std::string cpuset;  // these two are empty unless it is bound
    std::string locality;

    static auto fields(auto& m) { return std::tie(m.rank, m.node_rank, m.cpuset, m.locality); }
};

// The request is passed on to that step's agent on that node.
struct GetNeighbours {
    static constexpr auto type = MessageType::get_neighbours;
    using Reply = std::vector<Neighbour>;
    StepId step;
    NodeId node = 0;

    static auto fields(auto& m) { return std::tie(m.step, m.node); }
};

// From the root of a step's part in a collective of several steps. The reply is all their data, in the order of
// `steps`. Between coordinators it is a notice.
struct Exchange {
    static constexpr auto type = MessageType::exchange;
    using Reply = Bytes;
    std::string key;  // the same in every step
    std::vector<StepId> steps;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.key, m.steps, m.data); }
};

// The event is passed on to every other node in its scope.
struct Event {
    static constexpr auto type = MessageType::event;
    int32_t code = 0;
    ProcessId source;
    Scope scope = Scope::step;
    uint8_t range = 0;  // this and the details are libpmix's
    Bytes details;

    static auto fields(auto& m) { return std::tie(m.code, m.source, m.scope, m.range, m.details); }
};

// The order is passed on to the nodes of those ranks.
struct Signal {
    static constexpr auto type = MessageType::signal;
    RankSet ranks;
    int32_t signal = 0;
    bool then_kill = false;

    static auto fields(auto& m) { return std::tie(m.ranks, m.signal, m.then_kill); }
};

// Text that a rank wants in srun's output.
struct Say {
    static constexpr auto type = MessageType::say;
    using Reply = Empty;
    std::string text;
    bool is_error = false;

    static auto fields(auto& m) { return std::tie(m.text, m.is_error); }
};

struct Survey {
    static constexpr auto type = MessageType::survey;
    struct Reply {
        std::vector<StepId> steps;
        std::optional<uint32_t> seconds_left;

        static auto fields(auto& m) { return std::tie(m.steps, m.seconds_left); }
    };
    bool wants_time = false;  // which costs a call to slurmctld

    static auto fields(auto& m) { return std::tie(m.wants_time); }
};

struct ListProcesses {
    static constexpr auto type = MessageType::list_processes;
    struct Reply {
        Bytes layout;
        std::vector<RankState> ranks;  // by rank

        static auto fields(auto& m) { return std::tie(m.layout, m.ranks); }
    };
    StepId step;

    static auto fields(auto& m) { return std::tie(m.step); }
};

}  // namespace pmix_custom::service

namespace pmix_custom {

// A spawned step is an ordinary one, started by a second srun. This is what the two sruns say to each other.
// From the parent, in the new srun's environment.
struct SpawnOrder {
    static constexpr const char* variable = "SLURM_PMIX_CUSTOM_SPAWN";

    // The order has to fit the ticket too, beside the layout.
    static constexpr size_t max_bytes = size_t{56} << 10U;

    ProcessId parent;
    uint32_t number = 0;  // among the parent step's spawns
    std::vector<Program> programs;
    JobShape shape = {};
    bool from_container = false;  // which the new ranks are not in

    std::vector<uint32_t> app_of_each_rank() const;
    static auto fields(auto& m) { return std::tie(m.parent, m.number, m.programs, m.shape, m.from_container); }
};

// From the child: once when its ranks have started, and once if it fails.
struct SpawnReport {
    static constexpr auto type = MessageType::spawn_report;
    uint32_t number = 0;
    std::optional<int32_t> failure_code;
    std::string untold = {};  // the cause, if the child took it for a cancellation and so has not told the user

    static auto fields(auto& m) { return std::tie(m.number, m.failure_code, m.untold); }
};

// From the parent: my step is ending, and so must yours. The user has been told why.
struct ParentEnding : Empty {
    static constexpr auto type = MessageType::parent_ending;
};

}  // namespace pmix_custom
