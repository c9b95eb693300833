#include "sampler/unwinder.h"

#ifdef HAVE_LIBDW

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "sampler/pause.h"

namespace pmix_custom::sampler {
namespace {

// The process may be in a container, where the same path names another file. `root` leads to its own.
int find_elf(Dwfl_Module* module, void** root, const char* name, Dwarf_Addr base, char** file, Elf** elf) {
    const std::string path = *static_cast<const std::string*>(*root) + name;
    struct stat status {};
    if (name[0] != '/' || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return dwfl_linux_proc_find_elf(module, root, name, base, file, elf);
    }
    *file = strdup(name);
    return open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

// Before the process is paused, in case a file system is slow.
int open_module(Dwfl_Module* module, void** user_data, const char* /*name*/, Dwarf_Addr /*base*/, void* root) {
    *user_data = root;
    Dwarf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    return DWARF_CB_OK;
}

int note_address(Dwfl_Frame* frame, void* all) {
    constexpr size_t most_addresses = 256;
    auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(all);
    Dwarf_Addr address = 0;
    bool is_innermost = false;
    if (!dwfl_frame_pc(frame, &address, &is_innermost)) return DWARF_CB_ABORT;
    // A return address may belong to the next line already.
    addresses.push_back(is_innermost ? address : address - 1);
    return addresses.size() < most_addresses ? DWARF_CB_OK : DWARF_CB_ABORT;
}

std::string function_named(std::string symbol) {
    symbol.resize(std::min(symbol.size(), symbol.find('@')));
    if (!symbol.starts_with("_Z")) return symbol;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : symbol;
}

StackFrame frame_at(Dwfl_Module* module, Dwarf_Addr address, const std::filesystem::path& file, uint64_t offset) {
    const char* symbol = dwfl_module_addrname(module, address);
    StackFrame frame{symbol != nullptr ? function_named(symbol) : fmt::format("{:#x}", offset), {}, file.filename()};
    int line = 0;
    Dwfl_Line* row = dwfl_module_getsrc(module, address);
    if (const char* source = dwfl_lineinfo(row, nullptr, &line, nullptr, nullptr, nullptr)) {
        frame.source = fmt::format("{}:{}", std::filesystem::path(source).filename().native(), line);
    }
    return frame;
}

}  // namespace

Result<std::vector<StackFrame>> Unwinder::frames_of(pid_t pid) {
    static const Dwfl_Callbacks callbacks{find_elf, dwfl_standard_find_debuginfo, nullptr, nullptr};
    std::string root = fmt::format("/proc/{}/root", pid);
    const std::unique_ptr<Dwfl, decltype(&dwfl_end)> process(dwfl_begin(&callbacks), dwfl_end);
    if (!process || dwfl_linux_proc_report(process.get(), pid) != 0) return fail("its memory can't be read");
    dwfl_report_end(process.get(), nullptr, nullptr);
    dwfl_getmodules(process.get(), open_module, &root, 0);
    if (dwfl_linux_proc_attach(process.get(), pid, true) != 0) return fail("elfutils says: {}", dwfl_errmsg(-1));

    std::vector<Dwarf_Addr> addresses;
    const auto read = while_paused(pid, [&] { dwfl_getthread_frames(process.get(), pid, note_address, &addresses); });
    if (!read) return failure_of(read);

    std::vector<StackFrame> frames;
    for (const Dwarf_Addr address : addresses) {
        Dwarf_Addr start = 0;
        Dwfl_Module* module = dwfl_addrmodule(process.get(), address);
        const char* file = dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
        if (file == nullptr) {
            frames.push_back({"?", {}, "generated code"});
            continue;
        }
        const auto [known, is_new] = known_.try_emplace({file, address - start});
        if (is_new) known->second = frame_at(module, address, file, address - start);
        frames.push_back(known->second);
    }
    return frames;
}

}  // namespace pmix_custom::sampler

#else

pmix_custom::Result<std::vector<pmix_custom::StackFrame>> pmix_custom::sampler::Unwinder::frames_of(pid_t /*pid*/) {
    return fail("pmix_custom was built without elfutils");
}

#endif
