#include "sampler/trimming.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pmix_custom::sampler {
namespace {

bool is_in_mpi(const StackFrame& frame) {
    constexpr auto libraries = std::to_array<std::string_view>({"libmpi", "liboshmem", "libsma"});
    return starts_with_any(frame.module, libraries) || frame.function.starts_with("PMPI_");
}

void bound(std::vector<StackFrame>& frames) {
    frames.resize(std::min(frames.size(), StackGroup::max_frames));
    for (StackFrame& frame : frames) {
        for (std::string* text : {&frame.function, &frame.source, &frame.module}) {
            text->resize(std::min(text->size(), StackFrame::max_text_bytes));
        }
    }
}

}  // namespace

bool is_in_interpreter(const StackFrame& frame) {
    return frame.module.starts_with("python") || frame.module.starts_with("libpython");
}

StackGroup trimmed(std::vector<StackFrame> frames, const std::vector<StackFrame>& python, bool is_running) {
    const auto main = std::ranges::find(frames, "main", &StackFrame::function);
    if (main != frames.end()) frames.erase(main + 1, frames.end());

    // Ranks that spin in one MPI call are in a different place at each look.
    StackGroup group;
    const auto entry = std::find_if(frames.rbegin(), frames.rend(), is_in_mpi);
    if (entry != frames.rend()) {
        if (entry->function.starts_with("PMPI_")) entry->function.erase(0, 1);
        entry->source.clear();
        group.inside.assign(frames.begin(), entry.base() - 1);
        frames.erase(frames.begin(), entry.base() - 1);
    } else if (is_running && !frames.empty()) {
        // So are those in one loop.
        frames.front().source.clear();
    }

    if (!python.empty()) {
        frames.erase(std::find_if(frames.begin(), frames.end(), is_in_interpreter), frames.end());
        std::erase_if(frames, [](const StackFrame& frame) { return frame.function.starts_with("0x"); });
        frames.insert(frames.end(), python.begin(), python.end());
    }
    group.frames = std::move(frames);
    bound(group.frames);
    bound(group.inside);
    return group;
}

}  // namespace pmix_custom::sampler
