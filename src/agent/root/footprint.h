// What root makes on a node for one step: a directory in the spool, and cgroups.
//
// A record of them in the spool is locked for as long as the step's agent or keeper lives. So if both are killed, a
// later step can tell, and clean up. All of this runs as root, in slurmstepd's mounts.
#pragma once

#include <optional>
#include <string>

#include "agent/root/hook.h"
#include "agent/root/user.h"

namespace pmix_custom {

class Footprint {
public:
    static Result<Footprint> make(const std::string& spool, const Hook& first);

    // Removes those whose agent and keeper have both gone.
    static void remove_abandoned(const std::string& spool);

    const User& user() const { return record_.user; }
    const std::string& directory() const { return record_.directory; }
    const std::vector<std::string>& cgroups() const { return record_.cgroups; }

    // Once the agent has ended. What is left of the user's files is looked for in `mounts`, or else in our own.
    void remove(const Fd& mounts = {}) const;

private:
    struct Record {
        User user;
        std::string directory;
        std::vector<std::string> cgroups;

        static auto fields(auto& m) { return std::tie(m.user.uid, m.user.gid, m.user.groups, m.directory, m.cgroups); }
    };

    Result<> write_record(const std::string& spool);
    void sweep_as_user(const Fd& mounts) const;

    Record record_;
    std::string record_path_;
    Fd lock_;  // on our own it is read-only, since the agent keeps it too
};

}  // namespace pmix_custom
