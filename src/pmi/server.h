// Serves PMI-1 and PMI-2, on a socket that each task inherits. It belongs to the loop's thread, and must last as long
// as the loop runs.
#pragma once

#include <map>
#include <memory>

#include "base/fd.h"
#include "io/event_loop.h"
#include "node/node.h"

namespace pmix_custom::pmi {

class Client;
struct Shared;

class Server {
public:
    Server(EventLoop& loop, Node& node);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    // The task's end of a new socket, which is to become its PMI_FD. It is close-on-exec. Once for each rank.
    Result<Fd> open(Rank rank);

    // All but PMI_FD.
    Environment environment(Rank rank) const;

    // To be set only where the user has not.
    static Environment defaults();

private:
    std::vector<LocalWait> local_waits() const;

    EventLoop& loop_;
    Node& node_;
    std::unique_ptr<Shared> shared_;
    std::map<Rank, std::unique_ptr<Client>> clients_;
};

}  // namespace pmix_custom::pmi
