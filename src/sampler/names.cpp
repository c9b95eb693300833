#include "sampler/names.h"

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
    // GCC's suffixes start with a dot. Only that of an OpenMP region says something: it is not the function itself.
    const size_t region = symbol.find("._omp_fn.");
    const std::string suffix =
        region == std::string::npos ? "" : symbol.substr(region, symbol.find('.', region + 9) - region);
    symbol.resize(std::min(symbol.size(), symbol.find_first_of(".@", 1)));
    return (symbol.starts_with("_Z") ? from_cpp(symbol) : from_fortran(symbol)) + suffix;
}

}  // namespace pmix_custom::sampler
