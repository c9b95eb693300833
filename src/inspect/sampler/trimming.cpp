#include "inspect/sampler/trimming.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "quirks/open_mpi.h"

namespace pmix_custom::sampler {
namespace {

using Frames = std::vector<StackFrame>;
using Doing = StackGroup::Doing;

void bound(Frames& frames) {
    frames = shortened(std::move(frames), StackGroup::max_frames);
    for (StackFrame& frame : frames) {
        for (std::string* text : {&frame.function, &frame.source, &frame.module}) {
            text->resize(std::min(text->size(), StackFrame::max_text_bytes));
        }
    }
}

// Drops what lies outside main(), or outside the function that a thread was started with.
void drop_start(Frames& frames) {
    const auto main = std::ranges::find(frames, "main", &StackFrame::function);
    const auto own = std::find_if_not(frames.rbegin(), frames.rend(), [](const StackFrame& frame) {
        return is_in_runtime(frame) || frame.function == "_start";
    });
    if (main != frames.end()) {
        frames.erase(main + 1, frames.end());
    } else if (own != frames.rend()) {
        frames.erase(own.base(), frames.end());
    }
}

// Makes `first` the group's innermost frame.
void cut_at(Frames::iterator first, StackGroup& group) {
    group.inside.assign(group.frames.begin(), first);
    group.frames.erase(group.frames.begin(), first);
}

// Threads that spin in one MPI call are in a different place at each look, so their stacks end at that call.
bool cut_at_mpi(StackGroup& group) {
    Frames& frames = group.frames;
    const auto entry = std::find_if(frames.rbegin(), frames.rend(), is_in_mpi);
    // A thread that MPI has started for itself is in no call.
    if (entry == frames.rend() || (entry == frames.rbegin() && !group.is_main_thread)) return false;
    // Fortran's bindings have many names, and call C's.
    const auto named = std::find_if(entry, frames.rend(), [](const StackFrame& frame) {
        return frame.function.starts_with("PMPI_") || frame.function.starts_with("MPI_");
    });
    const auto first = (named == frames.rend() ? entry : named).base() - 1;
    frames.erase(first + 1, entry.base());
    cut_at(first, group);
    frames.front().function = name_of_call(frames.front().function);
    frames.front().source.clear();
    return true;
}

// Threads that compute in one function are on a different line at each look, so their stacks end at that function.
void cut_at_function(size_t inlined, StackGroup& group) {
    const auto function = group.frames.begin() + static_cast<long>(std::min(inlined, group.frames.size() - 1));
    cut_at(function, group);
    group.inside.push_back(group.frames.front());
    group.frames.front().source.clear();
}

// How the runtime libraries carry out a call tells the user nothing, so the stack ends at the call.
void cut_at_runtime(StackGroup& group) {
    const auto caller = std::ranges::find_if_not(group.frames, is_in_runtime);
    if (caller == group.frames.end()) {
        // A worker of OpenMP's pool, between two regions. Such a worker may spin.
        cut_at(group.frames.end() - 1, group);
        const auto pool = std::ranges::find_if(
            group.inside, [](const auto& frame) { return frame.module.find("omp") != std::string::npos; });
        if (pool != group.inside.end()) group.frames = {{"waits for a parallel region", {}, pool->module}};
    } else if (caller != group.frames.begin()) {
        cut_at(caller - 1, group);
    }
}

bool waits_for_lock(const Frames& frames) {
    return std::ranges::any_of(frames, [](const StackFrame& frame) {
        const auto has = [&](const char* part) { return frame.function.find(part) != std::string::npos; };
        return is_in_runtime(frame) && (has("mutex_lock") || has("rwlock") || has("critical") || has("set_lock"));
    });
}

void replace_interpreter(const Result<Frames>& python, StackGroup& group) {
    Frames& frames = group.frames;
    const auto interpreter = std::ranges::find_if(frames, is_in_interpreter);
    if (interpreter == frames.end()) return;
    if (interpreter == frames.begin()) group.inside.clear();
    frames.erase(interpreter, frames.end());
    // The frames of an extension module without symbols say nothing.
    std::erase_if(frames, [](const StackFrame& frame) { return frame.function.starts_with("0x"); });
    if (!python) {
        group.note = python.error().message;
        return;
    }
    const bool computes_in_python = frames.empty() && group.doing == Doing::computing;
    frames.insert(frames.end(), python->begin(), python->end());
    if (computes_in_python && !frames.empty()) cut_at_function(0, group);
}

}  // namespace

bool is_in_mpi(const StackFrame& frame) {
    constexpr auto libraries = std::to_array<std::string_view>({"libmpi", "libopen_mpi", "liboshmem", "libsma"});
    return starts_with_any(frame.module, libraries) || frame.function.starts_with("PMPI_");
}

std::string name_of_call(std::string_view function) {
    return std::string(function.starts_with("PMPI_") ? function.substr(1) : open_mpi::call_behind(function));
}

bool is_in_runtime(const StackFrame& frame) {
    constexpr auto libraries = std::to_array<std::string_view>(
        {"libc.so", "libc-", "libpthread", "ld-musl", "[vdso", "libstdc++", "libgomp", "libomp", "libiomp"});
    return starts_with_any(frame.module, libraries);
}

bool is_in_interpreter(const StackFrame& frame) {
    return frame.module.starts_with("python") || frame.module.starts_with("libpython");
}

bool is_installed(std::string_view path) {
    constexpr auto systems = std::to_array<std::string_view>({"/usr/lib", "/lib", "<frozen"});
    const auto has = [path](std::string_view part) { return path.find(part) != std::string_view::npos; };
    return starts_with_any(path, systems) || has("/lib/python") || has("/lib64/python") || has("-packages/");
}

StackGroup trimmed(RawStack stack, const Result<Frames>& python) {
    StackGroup group{{}, std::move(stack.note), std::move(stack.frames)};
    group.is_main_thread = stack.is_main_thread;
    if (group.frames.empty()) return group;
    if (stack.is_whole) {
        drop_start(group.frames);
    } else if (std::ranges::count(group.frames, "main", &StackFrame::function) == 0) {
        group.note = "the rest of its stack can't be read without stopping it";
    }

    if (cut_at_mpi(group)) {
        group.doing = Doing::in_mpi;
    } else {
        const bool has_work = !std::ranges::all_of(group.frames, is_in_runtime);
        const bool is_idle = !group.is_main_thread && !(stack.is_running && has_work) && !waits_for_lock(group.frames);
        group.doing = is_idle ? Doing::idle : stack.is_running ? Doing::computing : Doing::waiting;
        if (stack.is_running && !is_in_runtime(group.frames.front())) {
            cut_at_function(stack.inlined_at_top, group);
        } else {
            cut_at_runtime(group);
            if (group.doing == Doing::computing) group.doing = Doing::waiting;
        }
    }
    replace_interpreter(python, group);
    bound(group.frames);
    bound(group.inside);
    return group;
}

}  // namespace pmix_custom::sampler
