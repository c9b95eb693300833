#include "inspect/sampler/unwinder.h"

#ifdef HAVE_LIBDW

#include <cstring>

#include "inspect/sampler/snapshot.h"

namespace pmix_custom::sampler {
namespace {

constexpr size_t most_addresses = 256;
constexpr uint64_t x86_red_zone_bytes = 128;  // below the stack pointer

// The stand-in for a frame pointer that we lack. No address is near, so a read there shows that the true one is needed.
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

#ifdef HAVE_LIBDW

#include <dwarf.h>

#include <cstring>

namespace pmix_custom::sampler {
namespace {

using namespace std::string_view_literals;

template <class T>
T value_at(std::string_view bytes, size_t offset) {
    T value{};
    bytes.substr(std::min(offset, bytes.size())).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

// The address just behind the function's `mov rbp, rsp`. Up to there, its frame is 16 bytes above the stack pointer.
std::optional<uint64_t> end_of_prologue(const Modules& modules, uint64_t address) {
    constexpr int most_rows = 256;
    Dwarf_Addr bias = 0;
    dwfl_module_eh_cfi(modules.at(address), &bias);
    for (int row = 0; row < most_rows; ++row) {
        const Modules::FrameRules rules = modules.rules_at(address);
        Dwarf_Op* frame = nullptr;
        size_t operations = 0;
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        if (!rules || dwarf_frame_cfa(rules.get(), &frame, &operations) != 0 || operations == 0) break;
        dwarf_frame_info(rules.get(), &start, &end, nullptr);
        if (frame->atom == DW_OP_bregx && frame->number == machine::stack_pointer && frame->number2 == 16)
            return end + bias;
        address = start + bias - 1;
    }
    return std::nullopt;
}

// The N of the first `sub rsp, N` in `code`, which makes room for the function's variables.
uint64_t room_for_variables(std::string_view code) {
    const size_t small = code.find("\x48\x83\xec"sv);
    const size_t large = code.find("\x48\x81\xec"sv);
    if (small < large) return static_cast<uint64_t>(std::max<int8_t>(value_at<int8_t>(code, small + 3), 0));
    return large == std::string_view::npos ? 0 : value_at<uint32_t>(code, large + 3);
}

// Where the call before a return address goes: 0 if that is in a register or in memory, and nothing if there is no
// call.
std::optional<uint64_t> callee_before(const Memory& memory, uint64_t return_address) {
    constexpr size_t longest_call = 7;
    const std::string code = memory.read(return_address - longest_call, longest_call);
    if (code.size() != longest_call) return std::nullopt;
    const auto byte = [&](size_t from_end) { return static_cast<uint8_t>(code[longest_call - from_end]); };
    if (byte(5) == 0xe8) return return_address + static_cast<uint64_t>(int64_t{value_at<int32_t>(code, 3)});
    for (const size_t length : {2, 3, 4, 6, 7}) {
        if (byte(length) == 0xff && (byte(length - 1) & 0x38U) == 0x10) return 0;
    }
    return std::nullopt;
}

}  // namespace

std::optional<uint64_t> find_frame_pointer(const Modules& modules, const Memory& memory, uint64_t address,
                                           uint64_t stack_pointer,
                                           const std::function<bool(uint64_t)>& leads_to_start) {
    constexpr uint64_t entry_bytes = 16;  // from a function's start to the end of its prologue
    constexpr uint64_t searched_code_bytes = 64;
    constexpr size_t most_saved_bytes = 6 * sizeof(uint64_t);  // registers, between the variables and the record
    constexpr size_t most_further_bytes = 65536;               // arguments, alloca() and alignment

    const auto prologue = end_of_prologue(modules, address);
    if (!prologue) return std::nullopt;
    const uint64_t lowest =
        stack_pointer + room_for_variables(memory.read(*prologue, std::min(searched_code_bytes, address - *prologue)));
    const std::string stack = memory.read(lowest, most_further_bytes);
    for (size_t offset = 0; offset + 2 * sizeof(uint64_t) <= stack.size(); offset += sizeof(uint64_t)) {
        const auto return_address = value_at<uint64_t>(stack, offset + sizeof(uint64_t));
        const auto callee =
            modules.at(return_address) == nullptr ? std::nullopt : callee_before(memory, return_address);
        if (!callee) continue;
        const bool calls_this_function = *prologue - *callee <= entry_bytes;
        if ((offset < most_saved_bytes || calls_this_function) && leads_to_start(lowest + offset))
            return lowest + offset;
    }
    return std::nullopt;
}

}  // namespace pmix_custom::sampler
#endif
