// What srun tells every node of a step, in one launch variable that no task sees.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/crypto.h"
#include "job/network.h"
#include "job/settings.h"
#include "job/spawn.h"
#include "job/task_command.h"
#include "protocol/message_type.h"
#include "protocol/releases.h"

namespace pmix_custom {

struct Ticket {
    static constexpr const char* variable = "SLURM_PMIX_CUSTOM_TICKET";

    // Linux and Slurm limit a variable to 128 KiB. A larger layout is fetched from the coordinator.
    static constexpr size_t max_layout_bytes = size_t{32} << 10U;

    // Every release can read these fields, which are enough to report that the details are unreadable.
    uint32_t encoding = encoding_number;
    std::string release = PACKAGE_VERSION;
    StepId step;
    uint16_t port = 0;
    crypto::Secret secret{};
    uint32_t ranks = 0;

    struct Details {
        std::optional<Bytes> layout;
        uint32_t universe_size = 0;
        std::optional<ProcessId> parent;  // of a spawned step
        std::vector<Program> programs;    // likewise
        std::optional<PortRange> srun_ports;
        bool traced = false;
        EndingRules ending;
        bool leaves_the_network = false;  // a container will take every task out of reach of the PMI port
        std::vector<TaskCommand> commands;
        uint32_t gpus_per_task = 0;

        static auto fields(auto& m) {
            return std::tie(m.layout, m.universe_size, m.parent, m.programs, m.srun_ports, m.traced, m.ending,
                            m.leaves_the_network, m.commands, m.gpus_per_task);
        }
    };
    Bytes encoded_details;

    void set_details(Details details);
    Result<Details> details() const;

    std::string to_text() const;
    static Result<Ticket> from_text(std::string_view text);

    static constexpr bool never_grows = true;
    static auto fields(auto& m) {
        return std::tie(m.encoding, m.release, m.step, m.port, m.secret, m.ranks, m.encoded_details);
    }
};

}  // namespace pmix_custom
