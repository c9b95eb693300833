// A PMI client, and the world that it belongs to.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "node/node.h"
#include "pmi/caller.h"
#include "pmi/collectives.h"
#include "pmi/key_space.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

// What the clients of one PMI job have in common on this node.
struct World {
    World(Node& node, Members members, std::string job_name)
        : name(std::move(job_name)),
          size(members == Members::whole_step ? node.step.layout.size() : 1),
          keys(node, members),
          node_attributes(node, members),
          ring(node, members) {}

    std::string name;
    uint32_t size;
    KeySpace keys;
    NodeAttributes node_attributes;
    Ring ring;
    std::map<Rank, unsigned> clients;  // that are between init and finalize
};

// One connection's life with PMI, from init to finalize, abort or death.
class Client {
public:
    Client(Node& node, std::shared_ptr<World> world, Callers& callers, Caller caller, std::unique_ptr<Channel> channel,
           Action closed);

private:
    void on_request(const Request& request, const Reply& reply);
    void on_fault(const Error& reason);
    Rank rank_in_world() const { return world_->size == 1 ? 0 : rank_; }
    bool stands_for_rank() const { return world_->size == node_.step.layout.size() || node_.step.ending.shell_decides; }
    void on_gone();
    Callback<> hold_until_terminated();

    void serve(const request::Init& init, const Reply& reply);
    void serve(const request::Introduce&, const Reply& reply);
    void serve(const request::Finalize&, const Reply& reply);
    void serve(const request::Abort& abort, const Reply&);

    Node& node_;
    std::shared_ptr<World> world_;
    Callers& callers_;
    Rank rank_;
    pid_t dialler_;  // 0 on an inherited socket, or if the kernel does not say
    bool initialized_ = false;
    std::optional<pid_t> program_;  // the sender of the last init
    Session session_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::pmi
