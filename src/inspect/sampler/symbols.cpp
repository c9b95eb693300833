#include "inspect/sampler/symbols.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/text.h"

namespace pmix_custom::sampler {
namespace {

// The length of an operator's name at the start of `text`, whose brackets and spaces mean nothing, or 0.
size_t operator_at(std::string_view text) {
    constexpr std::string_view word = "operator";
    if (!text.starts_with(word)) return 0;
    if (text.substr(word.size()).starts_with("()")) return word.size() + 2;
    const size_t end = std::min(text.find_first_not_of("<>=!+-*/%^&|~[],", word.size()), text.size());
    return text.substr(end).starts_with(" ") ? end + 1 : end;
}

// "void ns::Grid<3>::sweep<int>(int) const" becomes "ns::Grid::sweep".
std::string without_arguments(std::string_view text) {
    std::string name;
    int depth = 0;
    while (!text.empty()) {
        const size_t length = std::max<size_t>(depth == 0 ? operator_at(text) : 0, 1);
        const std::string_view piece = text.substr(0, length);
        text.remove_prefix(length);
        if (piece == "(" || piece == "<" || piece == "[") {
            ++depth;
        } else if (piece == ")" || piece == ">" || piece == "]") {
            depth = std::max(depth - 1, 0);
        } else if (depth == 0 && piece == " ") {
            // What follows is a qualifier, or else what came before was the return type.
            constexpr auto qualifiers = std::to_array<std::string_view>({"const::", "const ", "volatile", "&", "["});
            if (text != "const" && !starts_with_any(text, qualifiers)) name.clear();
            if (!name.empty()) text.remove_prefix(std::min(text.find_first_of(" :"), text.size()));
        } else if (depth == 0 && !(piece == ":" && (name.empty() || name.ends_with("::")))) {
            // The colons that are dropped followed "(anonymous namespace)".
            name += piece;
        }
    }
    return std::string(trim(name));
}

std::string from_cpp(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? without_arguments(plain.get()) : symbol;
}

// A procedure of a module, as gfortran, Intel's compilers and flang spell it.
std::string from_fortran(const std::string& symbol) {
    struct Spelling {
        std::string_view before, between, after;
    };
    for (const auto& [before, between, after] : {Spelling{"__", "_MOD_", ""}, {"", "_mp_", "_"}, {"_QM", "P", ""}}) {
        const size_t middle = symbol.find(between, before.size());
        const size_t start = middle + between.size();
        if (middle == std::string::npos || !symbol.starts_with(before) || !symbol.ends_with(after)) continue;
        if (start + after.size() >= symbol.size()) continue;
        return symbol.substr(before.size(), middle - before.size()) +
               "::" + symbol.substr(start, symbol.size() - after.size() - start);
    }
    return symbol;
}

}  // namespace

std::string short_name(std::string symbol) {
    // GCC's suffixes start with a dot. Only that of an OpenMP region is kept, since a region is not its function.
    const size_t region = symbol.find("._omp_fn.");
    const std::string suffix =
        region == std::string::npos ? "" : symbol.substr(region, symbol.find('.', region + 9) - region);
    symbol.resize(std::min(symbol.size(), symbol.find_first_of(".@", 1)));
    return (symbol.starts_with("_Z") ? from_cpp(symbol) : from_fortran(symbol)) + suffix;
}

}  // namespace pmix_custom::sampler

#ifdef HAVE_LIBDW

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "inspect/sampler/process_sampler.h"

namespace pmix_custom::sampler {
namespace {

std::string source_line(const char* file, uint64_t line) {
    return file == nullptr ? "" : fmt::format("{}:{}", std::filesystem::path(file).filename().native(), line);
}

// clang writes no index of addresses, so each unit is asked.
Dwarf_Die* unit_at(Dwfl_Module* module, uint64_t address, Dwarf_Addr& bias) {
    if (Dwarf_Die* indexed = dwfl_module_addrdie(module, address, &bias); dwarf_haspc(indexed, address - bias) > 0)
        return indexed;
    Dwarf_Die* unit = dwfl_module_nextcu(module, nullptr, &bias);
    while (unit != nullptr && dwarf_haspc(unit, address - bias) <= 0) unit = dwfl_module_nextcu(module, unit, &bias);
    return unit;
}

// The inlined functions that hold `address`, outermost first. An OpenMP region's code lies outside that of the function
// that holds its entry, so entries that don't match are searched too.
bool find_inlined(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& inlined, int depth_left = 64) {
    Dwarf_Die child{};
    for (int end = dwarf_child(&parent, &child); end == 0 && depth_left > 0; end = dwarf_siblingof(&child, &child)) {
        const bool holds = dwarf_haspc(&child, address) > 0;
        if (holds && dwarf_tag(&child) == DW_TAG_inlined_subroutine) inlined.push_back(child);
        if (find_inlined(child, address, inlined, depth_left - 1) || holds) return true;
    }
    return false;
}

std::string name_of_inlined(Dwarf_Die& function) {
    Dwarf_Attribute space{};
    const char* symbol = dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &space));
    if (symbol == nullptr) symbol = dwarf_diename(&function);
    if (symbol == nullptr) return "?";
    const std::string name = short_name(symbol);
    return name.starts_with("operator") ? name : name.substr(0, name.find('<'));
}

std::string place_of_call(Dwarf_Die& unit, Dwarf_Die& inlined) {
    Dwarf_Attribute space{};
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files* files = nullptr;
    if (dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_file, &space), &file) != 0 ||
        dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &space), &line) != 0 ||
        dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
        return {};
    }
    return source_line(dwarf_filesrc(files, file, nullptr, nullptr), line);
}

bool is_fortran(Dwarf_Die& unit) {
    const int language = dwarf_srclang(&unit);
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08;
}

}  // namespace

Symbols::Place Symbols::look_up(Modules& modules, uint64_t address, StackFrame frame, bool with_lines) {
    Dwfl_Module* module = modules.at(address);
    if (const char* symbol = dwfl_module_addrname(module, address)) frame.function = short_name(symbol);
    if (!with_lines || !modules.can_afford_debug_info(module)) return {{frame}, with_lines};
    Dwarf_Addr bias = 0;
    // By default, elfutils ends the process with a message that nobody reads.
    if (Dwarf* debug_info = dwfl_module_getdwarf(module, &bias))
        dwarf_new_oom_handler(debug_info, exit_for_lack_of_memory);
    Dwarf_Die* unit = unit_at(module, address, bias);
    if (unit == nullptr) return {{frame}};

    // Fortran's compilers add an underscore to the name of a procedure that is in no module.
    if (is_fortran(*unit) && frame.function.ends_with('_') && !frame.function.ends_with("__"))
        frame.function.pop_back();
    int line = 0;
    Dwarf_Line* row = dwarf_getsrc_die(unit, address - bias);
    if (dwarf_lineno(row, &line) == 0) frame.source = source_line(dwarf_linesrc(row, nullptr, nullptr), line);

    // The line is that of the innermost function. Each of the others is at the call of the one inside it.
    std::vector<Dwarf_Die> inlined;
    find_inlined(*unit, address - bias, inlined);
    Place place;
    std::ranges::reverse(inlined);
    for (Dwarf_Die& function : inlined) {
        place.frames.push_back(
            {name_of_inlined(function), std::exchange(frame.source, place_of_call(*unit, function)), frame.module});
    }
    place.frames.push_back(std::move(frame));
    return place;
}

// From the outside in, since frames within a call into MPI need no lines.
void Symbols::name(Modules& modules, const std::vector<uint64_t>& addresses, RawStack& stack) {
    bool within_mpi = false;
    for (const uint64_t address : std::vector(addresses.rbegin(), addresses.rend())) {
        Dwarf_Addr start = 0;
        const char* file =
            dwfl_module_info(modules.at(address), nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
        if (file == nullptr) {
            stack.frames.insert(stack.frames.begin(), {"?", {}, "generated code"});
            continue;
        }
        const StackFrame unnamed{fmt::format("{:#x}", address - start), {}, std::filesystem::path(file).filename()};
        within_mpi |= is_in_mpi(unnamed);
        const bool with_lines = with_lines_ && !within_mpi && !is_in_runtime(unnamed) && !is_in_interpreter(unnamed);
        const auto [known, is_new] = known_.try_emplace({file, address - start, with_lines});
        if (is_new) known->second = look_up(modules, address, unnamed, with_lines);
        // A library is the user's if it has lines, and neither the system nor a Python package has installed it.
        const bool is_program = unnamed.module.find(".so") == std::string::npos && file[0] == '/';
        for (StackFrame& frame : known->second.frames) {
            frame.is_own =
                !is_in_interpreter(unnamed) && (is_program || (!frame.source.empty() && !is_installed(file)));
        }
        const Place& place = known->second;
        stack.frames.insert(stack.frames.begin(), place.frames.begin(), place.frames.end());
        stack.inlined_at_top = place.frames.size() - 1;
        if (place.lacks_lines) stack.note = "no lines: unpacking its debug information would take too much memory";
    }
}

}  // namespace pmix_custom::sampler
#endif
