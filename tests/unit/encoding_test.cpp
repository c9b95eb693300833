// Fails any change to a message that an earlier release would misread.
//
// encodings.txt has a line for every form that a record, an enum, a message or a constant has ever had. Today's form
// must be the same, or go on where that line ends. To add something, append the lines that the failure prints. A line
// of a release may be edited only for a new name with the old meaning.
#include <cxxabi.h>

#include <filesystem>

#include "base/files.h"
#include "keeper/step_resources.h"
#include "protocol/all_messages.h"
#include "support/check.h"
#include "transport/fabric/packet.h"

namespace pmix_custom {
namespace {

using Words = std::vector<std::string>;

Words words_in(std::string_view text, const char* separators) {
    const auto views = split(text, separators);
    return {views.begin(), views.end()};
}

// The names that the compiler does not tell. The key is the qualified name of what has them.
struct Sources {
    std::map<std::string, Words> fields;
    std::map<std::string, Words> enumerators;  // "name=number"
    std::map<std::string, std::string> constants;

    Sources() {
        for (const auto& entry : std::filesystem::recursive_directory_iterator(SOURCE_DIRECTORY "/src")) {
            if (entry.path().extension() == ".h" || entry.path().extension() == ".cpp") scan(entry.path());
        }
        scan(SOURCE_DIRECTORY "/plugins/companion.h");
    }

    // Relies on clang-format: what belongs to a type is indented one step further than its name.
    void scan(const std::string& path) {
        constexpr size_t indent = 4;
        const Words lines = words_in(MUST(read_file(path, 1 << 20)), "\n");
        std::string space;
        Words types;
        for (size_t at = 0; at < lines.size(); ++at) {
            const std::string_view line = trim(lines[at]);
            const auto scope = [&] {
                types.resize(lines[at].find_first_not_of(' ') / indent);
                return space + join(types, "::") + (types.empty() ? "" : "::");
            };
            const auto statement = [&] {
                std::string text;
                for (size_t next = at; text.find(';') == std::string::npos; ++next)
                    text += lines.at(next).substr(0, lines[next].find("//"));
                return text.substr(0, text.find(';'));
            };
            if (line.starts_with("namespace pmix_custom")) {
                space =
                    line.ends_with("pmix_custom {") ? "" : words_in(line.substr(line.find("::") + 2), " ")[0] + "::";
            } else if (line.starts_with("struct ") || line.starts_with("class ")) {
                scope();
                types.push_back(words_in(line, " ;")[1]);
            } else if (line.starts_with("static auto fields(")) {
                const std::string text = statement();
                Words& names = fields[scope()];
                for (const std::string& word : words_in(text.substr(text.find("tie(") + 4), " ,)"))
                    names.push_back(word.substr(sizeof "m"));
            } else if (line.starts_with("enum class ")) {
                enumerators[scope() + words_in(line, " ")[2] + "::"] = numbered(statement());
            } else if (line.starts_with("inline constexpr ") || line.find(" variable = \"") != std::string::npos) {
                const std::string text = statement();
                const size_t equals = text.find(" = ");
                if (equals != std::string::npos)
                    constants[scope() + words_in(text.substr(0, equals), " ").back()] = text.substr(equals + 3);
            }
        }
    }

    static Words numbered(const std::string& declaration) {
        Words names;
        uint32_t number = 0;
        for (const std::string& item : words_in(declaration.substr(declaration.find('{')), "{},")) {
            const Words words = words_in(item, " =");
            if (words.size() > 1) number = parse_number<uint32_t>(words[1]).value_or(number);
            if (!words.empty()) names.push_back(fmt::format("{}={}", words[0], number++));
        }
        return names;
    }
};

template <class T>
std::string qualified_name() {
    const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr),
                                                      std::free);
    return name.get() + sizeof "pmix_custom:";
}

std::string in_hex(std::string_view bytes) {
    std::string hex;
    for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    return hex;
}

// Today's forms, as lines of "KIND NAME WORD...".
class Forms {
public:
    Forms() {
        AllMessages::for_each([this]<class Message>(const Message&) { add_message<Message>(); });
        type_of<keeper::StepResources::Record>();
        type_of<linking::Counts>();
        type_of<fabric::PacketHeader::Kind>();
        for (const auto& [name, value] : sources.constants) {
            const bool is_between_programs =
                name.starts_with("launch::") || name.starts_with("sampling::") || name.starts_with("companion::");
            if (is_between_programs || name.ends_with("::variable") || name == "protocol_version" ||
                name == "encoding_number" || name == "fence::round_of_blobs")
                lines["constant " + name] = {value};
        }
        const auto chunk = ChunkHeader{true, 2, 3, 4, 5}.encode();
        lines["header ChunkHeader"] = {in_hex({chunk.data(), chunk.size()})};
        fabric::Draft packet(fabric::PacketHeader::Kind::data, 0);
        packet.header = {packet.header.kind, {2, true}, 4, 5, 6, 7, true, 8, 9, 10};
        lines["header fabric::PacketHeader"] = {in_hex(std::move(packet).seal())};
    }

    Sources sources;
    std::map<std::string, Words> lines;  // by their first two words

private:
    // A request's line goes on with the types in its reply.
    template <class Message>
    void add_message() {
        const std::string name = type_of<Message>();
        if constexpr (requires { typename Message::Reply; }) {
            using Reply = typename Message::Reply;
            Words& line = lines[fmt::format("request {}", static_cast<int>(Message::type))] = {name, type_of<Reply>()};
            if constexpr (wire::GrowingRecord<Reply>) {
                line.pop_back();
                const Reply reply{};
                std::apply([&]<class... T>(const T&...) { (line.push_back(type_of<T>()), ...); }, Reply::fields(reply));
            }
        } else if constexpr (requires { Message::type; }) {
            lines[fmt::format("notice {}", static_cast<int>(Message::type))] = {name};
        }
    }

    template <class T>
    std::string type_of() {
        if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, char>) {
            return std::is_same_v<T, bool> ? "bool" : "char";
        } else if constexpr (std::integral<T>) {
            return fmt::format("{}{}", std::is_signed_v<T> ? 'i' : 'u', 8 * sizeof(T));
        } else if constexpr (std::is_enum_v<T>) {
            std::string name = qualified_name<T>();
            Words& line = lines["enum " + name] = sources.enumerators.at(name + "::");
            line.insert(line.begin(), type_of<std::underlying_type_t<T>>());
            return name;
        } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Bytes> || std::is_same_v<T, Rope>) {
            return "bytes";
        } else if constexpr (wire::Record<T>) {
            add_record<T>();
            return qualified_name<T>();
        } else if constexpr (requires { typename T::mapped_type; }) {
            check_fits<typename T::key_type, typename T::mapped_type>();
            return fmt::format("{{{},{}}}", type_of<typename T::key_type>(), type_of<typename T::mapped_type>());
        } else if constexpr (requires(T value) { value.has_value(); }) {
            return type_of<typename T::value_type>() + "?";
        } else if constexpr (requires(T value) { value.emplace_back(); }) {
            check_fits<typename T::value_type>();
            return "[" + type_of<typename T::value_type>() + "]";
        } else {
            return fmt::format("octets{}", sizeof(T));
        }
    }

    // A message may inherit its fields.
    template <class T>
    Words field_names_of() const {
        const std::string owner = std::is_base_of_v<linking::Counts, T> ? "linking::Counts" : qualified_name<T>();
        return std::is_base_of_v<Empty, T> ? Words() : sources.fields.at(owner + "::");
    }

    // A field's default is part of its form, since it stands in for what an earlier release does not send.
    template <class T>
    void add_record() {
        const std::string name = qualified_name<T>();
        const T record{};
        const Words names = field_names_of<T>();
        Words line;
        [[maybe_unused]] const auto add_field = [&]<class Field>(const Field& field) {
            line.push_back(names.at(line.size()) + ":" + type_of<Field>());
            const Bytes initial = wire::encode(field).flatten();
            if (wire::GrowingRecord<T> && initial != wire::encode(Field{}).flatten())
                line.back() += "=" + in_hex(initial.view());
        };
        std::apply([&](const auto&... field) { (add_field(field), ...); }, T::fields(record));
        lines[(wire::FixedRecord<T> ? "fixed " : "record ") + name] = line;
    }

    // A sequence of the shortest items must be within the reader's bound, with room for the items to double.
    template <class... Parts>
    static void check_fits() {
        CHECK_LE(2 * (sizeof(Parts) + ...), wire::Reader::max_expansion * (wire::encode(Parts{}).size() + ...));
    }
};

std::string line_of(const std::string& subject, const Words& words) {
    return words.empty() ? subject : subject + " " + join(words, " ");
}

// The lines that today's forms contradict.
Words misread_among(const Words& pinned, const std::map<std::string, Words>& today) {
    Words misread;
    for (const std::string& line : pinned) {
        if (line.starts_with('#')) continue;
        const Words words = words_in(line, " ");
        const auto found = today.find(words.at(0) + " " + words.at(1));
        const std::string now = found == today.end() ? "gone" : line_of(found->first, found->second);
        const bool may_grow = words[0] == "record" || words[0] == "enum" || words[0] == "request";
        if (now != line && !(may_grow && now.starts_with(line + " ")))
            misread.push_back(fmt::format("was: {}\nnow: {}", line, now));
    }
    return misread;
}

Words pinned_forms() {
    return words_in(MUST(read_file(SOURCE_DIRECTORY "/tests/unit/encodings.txt", 1 << 20)), "\n");
}

void check_none(const Words& lines, std::string_view what) {
    if (lines.empty()) return;
    fmt::print("{}\n", join(lines, "\n"));
    std::fflush(stdout);
    FAIL("{}", what);
}

TEST(no_release_would_misread_todays_messages) {
    check_none(misread_among(pinned_forms(), Forms().lines), "an earlier release would misread the above");
}

TEST(todays_forms_are_pinned_for_later_releases) {
    const Words pinned = pinned_forms();
    Words missing;
    for (const auto& [subject, words] : Forms().lines) {
        if (std::ranges::count(pinned, line_of(subject, words)) == 0) missing.push_back(line_of(subject, words));
    }
    check_none(missing, "append the lines above to tests/unit/encodings.txt");
}

TEST(only_growth_at_the_end_passes_for_readable) {
    const auto passes = [](const std::string& was, const Words& now) {
        const Words words = words_in(was, " ");
        return misread_among({was}, {{words[0] + " A", now}}).empty();
    };
    CHECK(passes("record A x:u32 y:u32", {"x:u32", "y:u32", "z:bool"}));
    CHECK(passes("enum A u8 x=0", {"u8", "x=0", "y=1"}));
    CHECK(!passes("record A x:u32 y:u32", {"y:u32", "x:u32"}));
    CHECK(!passes("record A x:u32 y:u32", {"x:u32"}));
    CHECK(!passes("record A x:u32", {"x:u32?"}));
    CHECK(!passes("record A x:u32", {"x:u32=00000001"}));
    CHECK(!passes("enum A u8 x=0", {"u8", "y=0", "x=1"}));
    CHECK(!passes("fixed A x:u32", {"x:u32", "y:u32"}));
    CHECK(!passes("record B x:u32", {"x:u32"}));
}

TEST(every_record_and_every_type_of_message_has_its_form) {
    const Forms forms;
    const auto has = [&](const char* kind, const std::string& name) { return forms.lines.contains(kind + name); };
    Words missing;
    for (const auto& [scope, names] : forms.sources.fields) {
        const std::string name = scope.substr(0, scope.size() - 2);
        if (!has("record ", name) && !has("fixed ", name)) missing.push_back(name);
    }
    const Words& types = forms.sources.enumerators.at("MessageType::");
    CHECK(types.size() > 50);
    for (const std::string& type : types) {
        const Words words = words_in(type, "=");
        // A reply and a refusal carry another message's answer.
        const bool is_answer = type == "reply=5" || type == "refusal=6";
        if (!is_answer && !has("notice ", words[1]) && !has("request ", words[1])) missing.push_back(type);
    }
    check_none(missing, "add the above to protocol/all_messages.h");
}

}  // namespace
}  // namespace pmix_custom
