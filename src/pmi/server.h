// Serves PMI-1 and PMI-2. The server belongs to the loop's thread, and must last as long as the loop runs.
//
// Each rank has a loopback port of its own, which any of the task's descendants can dial, any number of times. An
// inherited descriptor serves only one program, and only if nobody closed it on the way, so that is the second choice.
// The port decides a client's rank only if the kernel can't say whose descendant it is.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "io/socket.h"
#include "pmi/service.h"

namespace pmix_custom::pmi {

class Server {
public:
    // What a task needs in order to reach us.
    struct Access {
        Environment variables;
        Environment defaults;  // to be set only where the user has not
        Fd socket;             // for PMI_FD, if the task finds that it can't use the port
    };

    Server(EventLoop& loop, Node& node);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;

    // Once for each rank.
    Result<Access> open(Rank rank);

private:
    struct Entrance {
        Fd socket;
        std::optional<Listener> listener;
    };

    Result<uint16_t> listen_for(Rank rank);
    Result<Fd> pair_with(Rank rank);
    void on_dial(Rank dialled, Fd socket);
    void explain_refusal(Rank dialled);
    Role role_of(const Caller& caller) const;

    EventLoop& loop_;
    Node& node_;
    Service service_;
    std::map<Rank, Entrance> entrances_;
    std::optional<Environment> defaults_;
    log::Throttle refusals_;
    log::Throttle refused_users_;
};

}  // namespace pmix_custom::pmi
