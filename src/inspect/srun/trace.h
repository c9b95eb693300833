// Turns the nodes' timelines into a trace file and a summary.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "job/layout.h"
#include "protocol/control.h"

namespace pmix_custom {

// One timeline of all nodes, by their wall clocks.
class StepTrace {
public:
    // `launched_us` is when srun began to launch the step.
    StepTrace(const Layout& layout, int64_t launched_us) : layout_(layout), launched_us_(launched_us) {}

    void add(NodeId node, control::Trace trace);

    // In Chrome's trace event format, which Perfetto opens.
    std::string to_json() const;

    // A few lines on where start-up time went, and on the ranks' memory and CPUs.
    std::vector<std::string> summary() const;

private:
    std::vector<std::string> start_up() const;

    const Layout& layout_;
    int64_t launched_us_;
    std::map<NodeId, std::vector<control::Span>> nodes_;
    std::vector<Crowding> crowdings_;
    std::pair<uint64_t, Rank> largest_;  // its peak in KiB
};

}  // namespace pmix_custom
