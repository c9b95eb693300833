// Nodes on which to run several steps. One idle step, started with the user's srun options, holds them: inside an
// allocation or outside, the queue is then passed once, and the job ends with us even if we are killed.
#pragma once

#include <map>
#include <memory>

#include "cli/child.h"
#include "clients/finding.h"

namespace pmix_custom::cli {

// Whether these srun options say how many nodes or tasks there are to be.
bool sets_size(const Arguments& srun_options);

// "n1, n2 and 7 more"
std::string some_of(std::vector<std::string> names);

// The idle step's task: reports on its node, and waits for the end of its input.
void hold_this_node(const std::string& plugin_path);

class HeldNodes {
public:
    // `timeout` runs from the first node's report, so it doesn't include the queue. The error is `refused` if some
    // nodes' slurmd could not launch the step, and names them.
    static Result<std::unique_ptr<HeldNodes>> hold(const Arguments& srun_options, const std::string& plugin_path,
                                                   Duration timeout);
    ~HeldNodes();

    const std::vector<std::string>& names() const { return names_; }
    uint32_t ranks() const { return ranks_; }

    // What a node has said of its installation, or that it has said nothing.
    std::vector<Finding> findings_of(const std::string& node) const;

    // Later steps run on the other nodes, with one task each.
    void leave_out(const std::vector<std::string>& nodes);

    // An srun command for these nodes, to which to add a program.
    Arguments srun(const std::string& mpi_type) const;

private:
    HeldNodes() = default;
    Result<> await_reports(Duration timeout);
    Result<> learn_step(const Record& ready);

    Arguments options_;
    std::unique_ptr<Child> holder_;
    std::string job_;
    std::string hostlist_;
    std::vector<std::string> names_;
    uint32_t ranks_ = 0;
    std::map<std::string, std::vector<Finding>> findings_;
};

}  // namespace pmix_custom::cli
