// One rank's life with PMI, from init to finalize, abort or death.
#pragma once

#include <memory>

#include "base/fd.h"
#include "node/node.h"
#include "pmi/key_space.h"
#include "pmi/node_attributes.h"
#include "pmi/ring.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

// What the clients of one node have in common.
struct Shared {
    explicit Shared(Node& node) : keys(node), node_attributes(node), ring(node) {}

    KeySpace keys;
    NodeAttributes node_attributes;
    Ring ring;
};

class Client {
public:
    Client(EventLoop& loop, Node& node, Shared& shared, Rank rank, Fd socket);

private:
    void on_request(const Request& request, const Reply& reply);
    void on_fault(const Error& reason);
    void watch_sender();
    void on_gone();
    Callback<> hold_until_terminated();

    void serve(const request::Init& init, const Reply& reply);
    void serve(const request::Introduce&, const Reply& reply) const;
    void serve(const request::Finalize&, const Reply& reply);
    void serve(const request::Abort& abort, const Reply&);

    EventLoop& loop_;
    Node& node_;
    Shared& shared_;
    Rank rank_;
    bool initialized_ = false;
    pid_t program_ = 0;
    Fd process_;
    std::unique_ptr<Watch> process_watch_;
    Session session_;
};

}  // namespace pmix_custom::pmi
