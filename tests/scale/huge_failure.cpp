// Prints what it costs srun to see a huge simulated step to a bad end, or to answer `status` for it.
//
//     tests/scale/huge_failure [NODES]
#include "base/text.h"
#include "sim/huge_step.h"

#include <fmt/format.h>

int main(int argc, char** argv) try {
    using namespace pmix_custom;
    const uint32_t nodes = argc > 1 ? parse_number<uint16_t>(argv[1]).value_or(0) : 10'000;
    if (argc > 2 || nodes < 2) throw std::runtime_error("usage: huge_failure [NODES], with 2 to 65535 nodes");
    fmt::print("Simulated: {} nodes of 128 ranks.\n\n", nodes);
    fmt::print("| event | srun's CPU, s | looks at a rank or node | messages to nodes | KiB sent |\n");
    fmt::print("| --- | ---: | ---: | ---: | ---: |\n");
    for (const auto& [ending, name] : sim::endings) {
        const sim::Effort effort = sim::play_huge_step(ending, nodes);
        fmt::print("| {} | {:.2f} | {} | {} | {} |\n", name, milliseconds(effort.cpu_time) / 1000, effort.looks,
                   effort.messages, effort.sent_bytes >> 10U);
        std::fflush(stdout);
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
