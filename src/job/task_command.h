// What srun's command line says that the tasks are to run. Slurm tells no MPI plugin, so srun passes it to the nodes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace pmix_custom {

// One component's.
struct TaskCommand {
    std::vector<std::string> words;  // none with --multi-prog
    bool is_cut = false;             // its last words did not fit in the ticket

    static auto fields(auto& m) { return std::tie(m.words, m.is_cut); }
};

// The command of one of a step's `apps`, or null. A --multi-prog file holds any number of apps, so the components after
// one are counted from the end. With --het-group, the last command serves several apps.
inline const TaskCommand* command_of_app(std::span<const TaskCommand> components, size_t app, size_t apps) {
    const auto are_plain = [](std::span<const TaskCommand> some) {
        return std::ranges::none_of(some, [](const TaskCommand& one) { return one.words.empty(); });
    };
    if (components.empty() || app >= apps) return nullptr;
    if (const auto up_to = components.first(std::min(app + 1, components.size())); are_plain(up_to))
        return &up_to.back();
    const auto from = components.last(std::min(apps - app, components.size()));
    return are_plain(from) ? &from.front() : nullptr;
}

}  // namespace pmix_custom
