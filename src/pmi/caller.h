// What the kernel says of the process that has dialled a PMI port. A client's own words prove nothing: pyxis, for
// one, gives every task of a node the PMI_PORT and PMI_ID of the first.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/rank_state.h"

namespace pmix_custom::pmi {

struct Caller {
    Rank rank = 0;  // of the task that it descends from
    pid_t pid = 0;
};

class Callers {
public:
    // By the inode of its socket. Nothing if it descends from no task, as under podman, or hides its descriptors.
    std::optional<Caller> find(uint64_t socket, const RankState& likeliest, const std::vector<RankState>& tasks);

    // Whether libpmi2's PMI2_Job_GetRank will tell it a wrong rank; see quirks/pmi_clients.h.
    bool misreads_rank(const Caller& caller);

private:
    void note_sockets_of(const RankState& task);

    std::map<uint64_t, Caller> holders_;     // as last seen; ranks dial together, so one search finds many
    std::map<std::string, bool> importers_;  // by file
};

// Whether a script has unset PMI_RANK and PMI_SIZE for it, as is the custom for a program that is to run alone.
bool is_stripped_of_its_rank(pid_t caller);

// A process does not descend from itself.
bool descends_from(pid_t process, pid_t ancestor);

// Whether the task or a descendant runs with that effective uid.
bool has_process_of_user(const RankState& task, uid_t user);

}  // namespace pmix_custom::pmi
