// One connection's life with PMI, from init to finalize, abort or death.
#pragma once

#include <memory>

#include "base/fd.h"
#include "node/node.h"
#include "pmi/session.h"
#include "pmi/world.h"

namespace pmix_custom::pmi {

class Client {
public:
    Client(EventLoop& loop, Node& node, std::shared_ptr<World> world, Rank rank, Fd socket, Action closed);

private:
    void on_request(const Request& request, const Reply& reply);
    void on_fault(const Error& reason);
    bool is_task() const;
    void watch_sender();
    void on_gone();
    Callback<> hold_until_terminated();

    void serve(const request::Init& init, const Reply& reply);
    void serve(const request::Introduce&, const Reply& reply) const;
    void serve(const request::Finalize&, const Reply& reply);
    void serve(const request::Abort& abort, const Reply&);

    EventLoop& loop_;
    Node& node_;
    std::shared_ptr<World> world_;
    Rank rank_;
    bool initialized_ = false;
    std::optional<pid_t> program_;  // the sender of the last init
    Fd process_;
    std::unique_ptr<Watch> process_watch_;
    Session session_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::pmi
