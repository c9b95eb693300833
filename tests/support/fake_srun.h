// Notes what the coordinator asks of srun.
#pragma once

#include <vector>

#include "coordinator/srun.h"

namespace pmix_custom::test {

struct FakeSrun final : Srun {
    void print(const std::string& message) override { lines.push_back(message); }
    void pass_on_output(const std::string& text, bool /*is_error*/) override { lines.push_back(text); }
    std::optional<uint32_t> seconds_left() override { return std::nullopt; }
    Result<Allocation> allocation() override { return Allocation{}; }
    void kill_step() override { ++kills; }
    void abandon_step(int exit_code) override { abandoned_with = exit_code; }

    std::vector<std::string> lines;
    int kills = 0;
    std::optional<int> abandoned_with;
};

}  // namespace pmix_custom::test
