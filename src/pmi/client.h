// A PMI client, and the world that it belongs to.
#pragma once

#include <list>
#include <memory>
#include <optional>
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
};

enum class Role : uint8_t {
    rank,   // of the step
    alone,  // rank 0 of a world of its own
    child,  // alone too, and started by a rank's program, which decides what its failure means
};

struct Membership {
    Role role = Role::rank;
    std::shared_ptr<World> world;
};

class Client;
using ClientsOfRank = std::list<std::optional<Client>>;

// One connection's life with PMI, from init to finalize, abort or death.
class Client {
public:
    // `neighbours` holds this client too.
    Client(Node& node, Membership membership, Callers& callers, Caller caller, ClientsOfRank& neighbours,
           std::unique_ptr<Channel> channel, Action closed);

    bool was_dialled_by(pid_t process) const { return process != 0 && process == dialler_; }
    Membership membership() const { return {role_, world_}; }

private:
    void on_request(const Request& request, const Reply& reply);
    void on_fault(const Error& reason);
    Rank rank_in_world() const { return world_->size == 1 ? 0 : rank_; }
    bool stands_for_rank() const;
    void take_part();
    void leave();
    void on_gone();
    Callback<> hold_until_terminated();

    void serve(const request::Init& init, const Reply& reply);
    void serve(const request::Introduce&, const Reply& reply);
    void serve(const request::Finalize&, const Reply& reply);
    void serve(const request::Abort& abort, const Reply&);

    Node& node_;
    Role role_;
    std::shared_ptr<World> world_;
    Callers& callers_;
    ClientsOfRank& neighbours_;
    Rank rank_;
    pid_t dialler_;  // 0 on an inherited socket, or if the kernel does not say
    bool initialized_ = false;
    bool takes_part_ = false;  // it is initialized, and no later connection of its process has replaced it
    int64_t version_ = 0;
    std::optional<pid_t> program_;  // the sender of the last init
    Session session_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::pmi
