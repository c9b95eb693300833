// libpmix's server, bridged to the node. One per process, and it lasts until the process exits.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/event_loop.h"
#include "node/node.h"
#include "pmix/topology.h"

namespace pmix_custom::pmix {

struct Bridge;

// Turns `automatic` into `shared` where stock would share. `sites_variable` is slurmd's own PMIX_MCA_gds.
void choose_store(Settings& settings, const std::string& sites_variable);

class Server {
public:
    struct Options {
        std::string server_directory;
        std::string tmp_directory;
        std::string working_directory;
        Topology topology;
        std::map<Rank, std::vector<uint32_t>> cpus;  // of each task that has reached its hook
        std::vector<uint32_t> node_ranks;            // by local rank
        // libpmix 4.2.0 to 4.2.5 put their listener in an fd_set. So these are closed just before libpmix starts.
        std::vector<Fd> low_descriptors = {};
    };

    static Result<std::unique_ptr<Server>> start(EventLoop& loop, Node& node, Options options);

    ~Server();

    // What a task needs to find the server.
    Environment environment(Rank rank) const;
    // What a task gets unless the job has a value of its own.
    Environment defaults() const;

    void task_started(Rank rank, pid_t pid);

    // Has libpmix remove the files that its clients registered, such as their shared memory. The wait is brief.
    void clean_up(Action done);

private:
    Server(EventLoop& loop, Node& node, Options options);
    Result<> initialise();
    Result<std::string> own_uri() const;
    Result<> register_step(const std::string& gated_endpoint);
    void on_registered(int status);
    Result<> learn_environment();
    bool is_oversubscribed() const;
    std::vector<service::Neighbour> as_neighbours() const;

    const Step& step_;
    Options options_;
    std::unique_ptr<Bridge> bridge_;
    std::map<Rank, Topology::Binding> bindings_;  // of the ranks that are bound
    Environment environment_;
    std::unique_ptr<Timer> clean_up_timer_;
};

}  // namespace pmix_custom::pmix
