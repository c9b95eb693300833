// What root makes on a node for one step: a directory in the spool, and cgroups.
//
// A record of them lies in the spool, and is locked for as long as the step's agent or keeper lives. So if the two are
// killed, a later step can tell, and clean up.
#pragma once

#include <string>
#include <vector>

#include "job/ids.h"
#include "keeper/agent_starter.h"

namespace pmix_custom::keeper {

class StepResources {
public:
    // The keeper of any release may come upon this file.
    struct Record {
        User user;
        std::string directory;
        std::vector<std::string> cgroups;

        static constexpr bool never_grows = true;
        static auto fields(auto& m) { return std::tie(m.user.uid, m.user.gid, m.user.groups, m.directory, m.cgroups); }
    };

    static Result<StepResources> make(const std::string& spool, StepId step, pid_t task, const User& user);

    // Removes those of the steps whose agent and keeper have both gone.
    static void remove_abandoned(const AgentStarter& starter, const std::string& spool);

    const std::string& directory() const { return record_.directory; }
    Fd open_directory() const;
    const std::vector<std::string>& cgroups() const { return record_.cgroups; }
    // A read-only descriptor of the record, for the user's agent to hold.
    const Fd& lock() const { return lock_; }

    // For when the agent has ended. The user's remaining files are looked for in `mounts`, or else in the node's.
    void remove(const AgentStarter& starter, const Fd& mounts = {}) const;

private:
    Result<> write_record(const std::string& spool);

    Record record_;
    std::string record_path_;
    Fd lock_;
};

}  // namespace pmix_custom::keeper
