// Times one real agent as it starts its part of a large step, and then the first of its ranks.
//
//     tests/scale/registration AGENT RANKS...
#include <pmix.h>

#include "base/text.h"
#include "scale/lone_agent.h"

namespace pmix_custom::scale {
namespace {

int be_a_rank(const std::string& expected_size) {
    pmix_proc_t job{};
    if (PMIx_Init(&job, nullptr, 0) != PMIX_SUCCESS) return 1;
    job.rank = PMIX_RANK_WILDCARD;
    pmix_value_t* size = nullptr;
    const bool right = PMIx_Get(&job, PMIX_JOB_SIZE, nullptr, 0, &size) == PMIX_SUCCESS &&
                       std::to_string(size->data.uint32) == expected_size;
    return PMIx_Finalize(nullptr, 0) == PMIX_SUCCESS && right ? 0 : 1;
}

void measure(const std::string& agent_path, uint32_t ranks) {
    const Layout layout = block_layout(ranks);
    TimePoint began = std::chrono::steady_clock::now();
    const LoneAgent agent(agent_path, layout, {{"PMIxTransport", "relay"}});
    const Environment last_task = agent.start_tasks().back();
    const double agent_ms = milliseconds_since(began);

    began = std::chrono::steady_clock::now();
    await_rank(start_rank({"--as-rank", std::to_string(ranks)}, last_task));
    fmt::print("{:>9} {:>12} {:>9.1f} {:>9.1f} {:>15.0f}\n", ranks, agent.ticket().size(), agent_ms,
               milliseconds_since(began), 1024 * agent.peak_mib());
}

int time_registration(const std::vector<std::string>& arguments) {
    if (arguments.size() < 3) throw std::runtime_error("usage: registration AGENT RANKS...");
    if (arguments[1] == "--as-rank") return be_a_rank(arguments[2]);
    fmt::print("{:>9} {:>12} {:>9} {:>9} {:>15}\n", "ranks", "ticket bytes", "agent ms", "rank ms", "peak memory KiB");
    for (size_t i = 2; i < arguments.size(); ++i)
        measure(arguments[1], parse_number<uint32_t>(arguments[i]).value_or(0));
    return 0;
}

}  // namespace
}  // namespace pmix_custom::scale

int main(int /*argc*/, char** argv) {
    return pmix_custom::scale::run_benchmark(argv, pmix_custom::scale::time_registration);
}
