#ifdef HAVE_LIBDW
#include "sampler/unwinder.h"

#include <cstring>

#include "sampler/frame_pointer.h"
#include "sampler/machine.h"

namespace pmix_custom::sampler {
namespace {

constexpr size_t most_addresses = 256;
constexpr uint64_t x86_red_zone_bytes = 128;  // below the stack pointer

// It stands for a frame pointer that we lack. No address is near it, so a read there shows that the true one is needed.
constexpr uint64_t unknown_frame_pointer = uint64_t{0xdead} << 48U;

int note_address(Dwfl_Frame* frame, void* all) {
    auto& addresses = *static_cast<std::vector<uint64_t>*>(all);
    Dwarf_Addr address = 0;
    bool is_innermost = false;
    if (!dwfl_frame_pc(frame, &address, &is_innermost)) return DWARF_CB_ABORT;
    // A return address may belong to the next line already.
    addresses.push_back(is_innermost ? address : address - 1);
    return addresses.size() < most_addresses ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

// elfutils is shown a process of one thread, which is whichever snapshot is being walked.
Unwinder::Unwinder(pid_t pid, const Modules& modules, const Memory& memory)
    : pid_(pid), modules_(modules), memory_(memory) {
    static const Dwfl_Thread_Callbacks callbacks{
        [](Dwfl*, void*, void**) -> pid_t { return 0; },
        [](Dwfl*, pid_t, void* self, void** for_thread) { return (*for_thread = self) != nullptr; },
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
            return static_cast<Unwinder*>(self)->read_word(address, *word);
        },
        [](Dwfl_Thread* thread, void* self) {
            const Snapshot& snapshot = static_cast<Unwinder*>(self)->snapshot_;
            for (const auto& [number, value] : snapshot.registers) {
                dwfl_thread_state_registers(thread, static_cast<int>(number), 1, &value);
            }
            dwfl_thread_state_register_pc(thread, snapshot.registers.at(machine::program_counter));
            return true;
        },
        nullptr,
        nullptr};
    dwfl_attach_state(modules.get(), nullptr, pid, &callbacks, this);
}

bool Unwinder::read_word(uint64_t address, uint64_t& word) {
    if (address - (unknown_frame_pointer - UINT32_MAX) < uint64_t{2} * UINT32_MAX) lacked_frame_pointer_ = true;
    if (lacked_frame_pointer_) return false;
    const uint64_t offset = address - snapshot_.registers.at(machine::stack_pointer);
    // GCC's tables still point at a register's slot after the function has popped it, and the thread may have reused
    // the slot since. Of those registers only the frame pointer matters, and it holds the popped value.
    if (machine::audit_arch == AUDIT_ARCH_X86_64 && offset >= -x86_red_zone_bytes) {
        word = snapshot_.registers.at(x86_frame_pointer);
        return true;
    }
    const bool is_copied = offset < snapshot_.stack.size() && offset + sizeof word <= snapshot_.stack.size();
    const std::string bytes =
        is_copied ? snapshot_.stack.substr(offset, sizeof word) : memory_.read(address, sizeof word);
    if (bytes.size() != sizeof word) return false;
    std::memcpy(&word, bytes.data(), sizeof word);
    end_of_frames_ = std::max(end_of_frames_, address + sizeof word);
    return true;
}

// The tables mark the start of a process or thread by a return address that is undefined.
bool Unwinder::is_outermost(uint64_t address) const {
    const Modules::FrameRules rules = modules_.rules_at(address);
    if (!rules) return false;
    std::array<Dwarf_Op, 3> space{};
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    const int return_address = dwarf_frame_info(rules.get(), nullptr, nullptr, nullptr);
    return dwarf_frame_register(rules.get(), return_address, space.data(), &operations, &count) == 0 && count == 0 &&
           operations == space.data();
}

CallChain Unwinder::walk() {
    end_of_frames_ = snapshot_.registers.at(machine::stack_pointer);
    lacked_frame_pointer_ = false;
    CallChain chain;
    dwfl_getthread_frames(modules_.get(), pid_, note_address, &chain.addresses);
    if (chain.addresses.empty()) chain.addresses.push_back(snapshot_.registers.at(machine::program_counter));
    chain.is_whole = chain.addresses.size() == most_addresses || is_outermost(chain.addresses.back());
    return chain;
}

CallChain Unwinder::unwind(Snapshot snapshot) {
    snapshot_ = std::move(snapshot);
    if (machine::audit_arch == AUDIT_ARCH_X86_64)
        snapshot_.registers.try_emplace(x86_frame_pointer, unknown_frame_pointer);
    CallChain first = walk();
    if (!lacked_frame_pointer_) return first;

    // No inner frame has saved the register, so the value that this frame needs is still the thread's own.
    const auto leads_to_start = [this](uint64_t frame_pointer) {
        snapshot_.registers[x86_frame_pointer] = frame_pointer;
        return walk().is_whole;
    };
    return find_frame_pointer(modules_, memory_, first.addresses.back(), end_of_frames_, leads_to_start) ? walk()
                                                                                                         : first;
}

}  // namespace pmix_custom::sampler
#endif
