// The node's PMI clients and the worlds that they share, without their sockets. The service belongs to the loop's
// thread, and must last as long as the loop runs.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "pmi/client.h"

namespace pmix_custom::pmi {

class Service {
public:
    explicit Service(Node& node);
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;

    // A process that has a connection already keeps the role and the world that it has there.
    void serve(const Caller& caller, std::unique_ptr<Channel> channel, Role role);

    size_t connections_of(Rank rank) { return clients_[rank].size(); }
    Callers& callers() { return callers_; }
    bool has_process_mapping() { return world_->keys.job_attribute("PMI_process_mapping") != nullptr; }

private:
    std::shared_ptr<World> lone_world();
    std::vector<LocalWait> local_waits() const;

    Node& node_;
    std::shared_ptr<World> world_;
    uint64_t lone_programs_ = 0;
    Callers callers_;
    std::map<Rank, ClientsOfRank> clients_;
};

}  // namespace pmix_custom::pmi
