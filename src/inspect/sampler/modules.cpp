#ifdef HAVE_LIBDW
#include "inspect/sampler/modules.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include <cstring>

#include "base/files.h"

namespace pmix_custom::sampler {
namespace {

// elfutils unpacks every compressed section of a file on the heap, before it reads any.
size_t unpacked_size(Elf* elf) {
    size_t size = 0;
    for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
        GElf_Shdr header{};
        GElf_Chdr packing{};
        const bool is_packed = gelf_getshdr(section, &header) != nullptr && (header.sh_flags & SHF_COMPRESSED) != 0;
        if (is_packed && gelf_getchdr(section, &packing) != nullptr) size += packing.ch_size;
    }
    return size;
}

size_t unpacked_size(const char* file) {
    const Fd opened(open(file, O_RDONLY | O_CLOEXEC));
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(opened.get(), ELF_C_READ_MMAP, nullptr), elf_end);
    return unpacked_size(elf.get());
}

}  // namespace

// The process may be in a container, where the same path names another file.
int Modules::find_elf(Dwfl_Module* module, void** self, const char* name, Dwarf_Addr base, char** file, Elf** elf) {
    const std::string path = static_cast<const Modules*>(*self)->root_ + name;
    struct stat status {};
    if (name[0] != '/' || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return dwfl_linux_proc_find_elf(module, self, name, base, file, elf);
    }
    Fd opened(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    // elfutils would map it writable, which counts against the limit on our data.
    *elf = elf_begin(opened.get(), ELF_C_READ_MMAP, nullptr);
    *file = strdup(name);
    return opened.release();
}

Result<std::unique_ptr<Modules>> Modules::of(pid_t pid, size_t max_unpacked_bytes) {
    static const Dwfl_Callbacks thorough{find_elf, dwfl_standard_find_debuginfo, nullptr, nullptr};
    static const Dwfl_Callbacks quick{find_elf, [](auto...) { return -1; }, nullptr, nullptr};
    const Dwfl_Callbacks& callbacks = max_unpacked_bytes > 0 ? thorough : quick;
    auto modules = std::make_unique<Modules>();
    modules->root_ = fmt::format("/proc/{}/root", pid);
    modules->unpacked_bytes_left_ = max_unpacked_bytes;
    modules->session_.reset(dwfl_begin(&callbacks));
    if (!modules->session_ || dwfl_linux_proc_report(modules->get(), pid) != 0) return fail("its memory can't be read");
    dwfl_report_end(modules->get(), nullptr, nullptr);
    const auto introduce = [](Dwfl_Module*, void** user_data, const char*, Dwarf_Addr, void* self) -> int {
        *user_data = self;
        return DWARF_CB_OK;
    };
    dwfl_getmodules(modules->get(), introduce, modules.get(), 0);
    return modules;
}

std::unique_ptr<Modules> Modules::of_core(Elf* core, size_t max_unpacked_bytes) {
    static const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, nullptr, nullptr};
    auto modules = std::make_unique<Modules>();
    modules->unpacked_bytes_left_ = max_unpacked_bytes;
    modules->session_.reset(dwfl_begin(&callbacks));
    if (!modules->session_ || dwfl_core_file_report(modules->get(), core, nullptr) <= 0) return nullptr;
    dwfl_report_end(modules->get(), nullptr, nullptr);
    return modules;
}

Modules::FrameRules Modules::rules_at(Dwarf_Addr address) const {
    Dwarf_Addr bias = 0;
    Dwarf_CFI* tables = dwfl_module_eh_cfi(at(address), &bias);
    Dwarf_Frame* rules = nullptr;
    return {dwarf_cfi_addrframe(tables, address - bias, &rules) == 0 ? rules : nullptr, std::free};
}

bool Modules::can_afford_debug_info(Dwfl_Module* module) {
    const auto [known, is_new] = affordable_.try_emplace(module, false);
    if (!is_new) return known->second;
    // Looking for the symbols finds a separate debug file too.
    dwfl_module_getsymtab(module);
    const char* debug_file = nullptr;
    dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &debug_file);
    Dwarf_Addr bias = 0;
    const size_t size =
        debug_file != nullptr ? unpacked_size(debug_file) : unpacked_size(dwfl_module_getelf(module, &bias));
    known->second = size <= unpacked_bytes_left_;
    if (known->second) unpacked_bytes_left_ -= size;
    return known->second;
}

}  // namespace pmix_custom::sampler
#endif
