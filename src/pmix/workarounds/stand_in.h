// At the end of a connect, libpmix tells its clients only of the namespaces that have a client in it on the same
// server. Every step has servers of its own, so ranks would never learn who of the other step shares their node. So a
// small client of ours, pmix-custom-stand-in, joins the connect in that step's name.
//
// For old clients (see other_releases.h) the stand-in first gets the values of that step's ranks, so that libpmix has
// them when those clients ask.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/process.h"
#include "io/event_loop.h"
#include "job/ids.h"
#include "pmix/info.h"

namespace pmix_custom::pmix {

// One past the step's last rank, so that libpmix goes on asking us for every real one.
pmix_proc_t stand_in_for(StepId step, uint32_t size);

class StandIn {
public:
    // `joined` runs once: when libpmix has the stand-in's request, or it never will. `gone` may destroy this.
    StandIn(EventLoop& loop, Callback<> joined, Action gone);

    void start(const pmix_proc_t& identity, const Bytes& participants);

private:
    Result<> launch(const pmix_proc_t& identity, const Bytes& participants);
    void on_output();
    void finish(const Error& reason);

    EventLoop& loop_;
    Callback<> joined_;
    Action gone_;
    std::optional<ChildProcess> process_;
    Fd output_;
    std::unique_ptr<Watch> watch_;
    std::unique_ptr<Timer> deadline_;
};

// Brings a stand-in for each of `steps` into a connect. `participants` are the bytes of its array of pmix_proc_t.
void bring_stand_ins(std::vector<StepId> steps, const Bytes& participants, const Callback<>& done);

}  // namespace pmix_custom::pmix
