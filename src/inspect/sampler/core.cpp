#include "inspect/sampler/core.h"

#include <fcntl.h>
#include <glob.h>

#include "base/files.h"
#include "base/text.h"

#ifdef HAVE_LIBDW
#include "inspect/sampler/symbols.h"
#endif

namespace pmix_custom::sampler {
namespace {

#ifdef HAVE_LIBDW
std::string escaped_for_glob(std::string_view text) {
    std::string escaped;
    for (const char letter : text) escaped += letter == '/' ? "/" : std::string{'\\', letter};
    return escaped;
}

// The files that kernel.core_pattern can have made of the process; see core(5).
Result<std::vector<std::string>> possible_cores(pid_t pid, const std::string& directory) {
    const std::string setting(trim(read_head("/proc/sys/kernel/core_pattern", 4096)));
    if (setting.starts_with('|') || setting.starts_with('@')) {
        return fail("the kernel has given its core to {}{}", split(setting, " ").front().substr(1),
                    setting.find("systemd") == std::string::npos ? "" : "; try coredumpctl on that node");
    }
    std::string pattern = setting.starts_with('/') ? "" : escaped_for_glob(directory) + "/";
    for (size_t at = 0; at < setting.size(); ++at) {
        if (setting[at] != '%') {
            pattern += escaped_for_glob(setting.substr(at, 1));
        } else {
            pattern += setting[++at] == 'p' ? std::to_string(pid) : "*";
        }
    }
    if (setting.find("%p") == std::string::npos && read_head("/proc/sys/kernel/core_uses_pid", 1) == "1")
        pattern += fmt::format(".{}", pid);

    constexpr size_t most_files = 64;
    glob_t found{};
    glob(pattern.c_str(), 0, nullptr, &found);
    std::vector<std::string> files(found.gl_pathv, found.gl_pathv + std::min(found.gl_pathc, most_files));
    globfree(&found);
    return files;
}

// Open MPI catches the signal, prints, and raises it again. So the stack begins where the last signal struck.
int note_frame(Dwfl_Frame* frame, void* all) {
    constexpr size_t most_addresses = 256;
    auto& addresses = *static_cast<std::vector<uint64_t>*>(all);
    Dwarf_Addr address = 0;
    bool was_interrupted = false;
    if (!dwfl_frame_pc(frame, &address, &was_interrupted)) return DWARF_CB_ABORT;
    if (was_interrupted) addresses.clear();
    addresses.push_back(was_interrupted ? address : address - 1);
    return addresses.size() < most_addresses ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// Nothing if the file is no core of that process. Ranks may have overwritten each other's.
std::optional<StackGroup> read_core(const std::string& path, pid_t pid, size_t memory_bytes) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, decltype(&elf_end)> core(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
    const auto modules = core ? Modules::of_core(core.get(), memory_bytes / 2) : nullptr;
    if (!modules || dwfl_core_file_attach(modules->get(), core.get()) != pid) return std::nullopt;

    // The thread that crashed comes first.
    std::vector<uint64_t> addresses;
    const auto walk_first = [](Dwfl_Thread* thread, void* all) -> int {
        dwfl_thread_getframes(thread, note_frame, all);
        return DWARF_CB_ABORT;
    };
    dwfl_getthreads(modules->get(), walk_first, &addresses);
    RawStack stack;
    Symbols().name(*modules, addresses, stack);
    StackGroup group = trimmed(std::move(stack), fail("in Python; set PYTHONFAULTHANDLER=1 for its frames"));
    group.command = path;
    return group;
}

Result<StackGroup> find_stack(pid_t pid, const std::string& directory, size_t memory_bytes) {
    const auto files = possible_cores(pid, directory);
    if (!files) return failure_of(files);
    for (const std::string& path : *files) {
        if (auto group = read_core(path, pid, memory_bytes); group && !group->frames.empty()) return *group;
    }
    return fail("no whole core file of it is where kernel.core_pattern says");
}
#else
Result<StackGroup> find_stack(pid_t /*pid*/, const std::string& /*directory*/, size_t /*memory_bytes*/) {
    return fail("pmix_custom was built without elfutils");
}
#endif

}  // namespace

StackGroup stack_in_core(Target target, const std::string& directory, size_t memory_bytes) {
    const auto found = find_stack(target.pid, directory, memory_bytes);
    StackGroup group = found ? *found : StackGroup{{}, found.error().message};
    group.ranks = RankSet::of({target.rank});
    group.pid = static_cast<uint32_t>(target.pid);
    return group;
}

}  // namespace pmix_custom::sampler
