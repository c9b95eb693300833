// The files that a process has mapped, as elfutils sees them.
#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>
#include <string>

#include "base/result.h"

namespace pmix_custom::sampler {

class Modules {
public:
    // No compressed debug information is read that would unpack to more than `max_unpacked_bytes` in all.
    // With 0, no separate debug file is looked for either, which saves most of the time.
    static Result<std::unique_ptr<Modules>> of(pid_t pid, size_t max_unpacked_bytes);

    // The modules of a core file, which must outlive them. Null if the file is no core.
    static std::unique_ptr<Modules> of_core(Elf* core, size_t max_unpacked_bytes);

    Dwfl* get() const { return session_.get(); }
    Dwfl_Module* at(Dwarf_Addr address) const { return dwfl_addrmodule(get(), address); }

    // What the unwind tables say of the frame of the code at `address`. Null if they don't cover it.
    using FrameRules = std::unique_ptr<Dwarf_Frame, void (*)(void*)>;
    FrameRules rules_at(Dwarf_Addr address) const;

    // Whether the module's debug information may be read. The first such question takes its size off the allowance.
    bool can_afford_debug_info(Dwfl_Module* module);

private:
    static int find_elf(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base, char** file, Elf** elf);

    std::string root_;
    size_t unpacked_bytes_left_ = 0;
    std::map<Dwfl_Module*, bool> affordable_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
};

}  // namespace pmix_custom::sampler
