#ifdef HAVE_LIBDW
#include "sampler/frame_pointer.h"

#include <dwarf.h>

#include <cstring>

#include "sampler/machine.h"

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
