#include "pmi/request.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "pmi/channel.h"

namespace pmix_custom::pmi {
namespace {

using Body = decltype(Request::body);

// Reading a field that is missing or unfit yields an empty value and is remembered, so callers check once, at the end.
class Arguments {
public:
    Arguments(std::span<const Field> fields, std::optional<Error>& flaw) : fields_(fields), flaw_(flaw) {
        for (const Field& field : fields) by_key_.try_emplace(field.key, field.value);
    }

    bool has(std::string_view key) const { return by_key_.contains(key); }

    std::string text(std::string_view key, size_t max_bytes = max_command_bytes) const {
        const auto found = by_key_.find(key);
        if (found == by_key_.end()) return note(Errc::malformed, fmt::format("has no {}", key));
        if (found->second.size() > max_bytes) {
            return note(Errc::too_large, fmt::format("the {} is longer than {} bytes", key, max_bytes));
        }
        return std::string(found->second);
    }
    std::string key(std::string_view key = "key") const { return text(key, max_key_bytes); }
    std::string value(std::string_view key = "value") const { return text(key, max_value_bytes); }

    template <class T>
    T number(std::string_view key) const {
        const auto parsed = parse_number<T>(text(key));
        if (!parsed) note(Errc::malformed, fmt::format("has no number for {}", key));
        return parsed.value_or(0);
    }

    // The values of PREFIX<first>, PREFIX<first + 1> and so on, as many as the field `count` says, if it is there.
    std::vector<std::string> list(std::string_view count, std::string_view prefix, uint32_t first,
                                  size_t max_bytes = max_command_bytes) const {
        std::vector<std::string> items;
        const uint32_t size = has(count) ? number<uint32_t>(count) : 0;
        while (items.size() < size && !flaw_) {
            items.push_back(text(fmt::format("{}{}", prefix, first + items.size()), max_bytes));
        }
        return items;
    }

    // One for each field called `opener`, up to the next.
    std::vector<Arguments> sections(std::string_view opener) const {
        const auto opens = [&](const Field& field) { return field.key == opener; };
        std::vector<Arguments> found;
        for (auto start = std::find_if(fields_.begin(), fields_.end(), opens); start != fields_.end();) {
            const auto end = std::find_if(start + 1, fields_.end(), opens);
            found.emplace_back(fields_.subspan(start - fields_.begin(), end - start), flaw_);
            start = end;
        }
        if (found.empty()) note(Errc::malformed, fmt::format("has no {}", opener));
        return found;
    }

private:
    std::string note(Errc code, std::string message) const {
        if (!flaw_) flaw_ = Error{code, std::move(message)};
        return {};
    }

    std::span<const Field> fields_;
    std::map<std::string_view, std::string_view> by_key_;
    std::optional<Error>& flaw_;
};

struct PairsSpelling {
    std::string_view count, key, value;
};

struct SpawnSpelling {
    std::string_view opener, program, processes, argument_count, argument;
    uint32_t first_argument;
    PairsSpelling hints, preput;
};

constexpr SpawnSpelling pmi1_spawn{"mcmd",
                                   "execname",
                                   "nprocs",
                                   "argcnt",
                                   "arg",
                                   1,
                                   {"info_num", "info_key_", "info_val_"},
                                   {"preput_num", "preput_key_", "preput_val_"}};
constexpr SpawnSpelling pmi2_spawn{"subcmd",
                                   "subcmd",
                                   "maxprocs",
                                   "argc",
                                   "argv",
                                   0,
                                   {"infokeycount", "infokey", "infoval"},
                                   {"preputcount", "ppkey", "ppval"}};

Pairs pairs_of(const Arguments& arguments, const PairsSpelling& spelling, size_t max_bytes) {
    const auto keys = arguments.list(spelling.count, spelling.key, 0, max_key_bytes);
    const auto values = arguments.list(spelling.count, spelling.value, 0, max_bytes);
    Pairs pairs;
    for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) pairs[keys[i]] = values[i];
    return pairs;
}

request::Spawn spawn_of(const Arguments& arguments, const SpawnSpelling& spelling) {
    request::Spawn spawn{{}, pairs_of(arguments, spelling.preput, max_value_bytes)};
    for (const Arguments& section : arguments.sections(spelling.opener)) {
        Program& program = spawn.programs.emplace_back();
        program.count = section.number<uint32_t>(spelling.processes);
        program.argv = section.list(spelling.argument_count, spelling.argument, spelling.first_argument);
        program.argv.insert(program.argv.begin(), section.text(spelling.program));
        for (const auto& [hint, value] : pairs_of(section, spelling.hints, max_command_bytes)) {
            if (hint == "wdir") program.directory = value;
            if (hint != "host" && hint != "hosts") continue;
            for (const std::string_view host : split(value, ", ")) program.hosts.emplace_back(host);
        }
    }
    return spawn;
}

// MPICH's clients and Slurm's differ in what they send.
Body abort_of(const Arguments& arguments) {
    request::Abort abort{arguments.has("exitcode") ? arguments.number<int>("exitcode") : 1, {}};
    for (const char* key : {"message", "msg"}) {
        if (arguments.has(key)) abort.text = arguments.text(key);
    }
    if (abort.text == "abort") abort.text.clear();  // All that MPICH 5 has to say of an MPI_Abort.
    // The stack follows on further lines, and in the rank's own output.
    constexpr std::string_view stack_heading = ", error stack:";
    if (abort.text.ends_with(stack_heading)) abort.text.resize(abort.text.size() - stack_heading.size());
    return abort;
}

Body get_node_attribute(const Arguments& arguments) {
    return request::GetNodeAttribute{arguments.key(),
                                     arguments.has("wait") && equal_ignoring_case(arguments.text("wait"), "true")};
}

template <class Plain>
Body plain(const Arguments& /*arguments*/) {
    return Plain{};
}

template <class Keyed>
Body keyed(const Arguments& arguments) {
    return Keyed{arguments.key()};
}

template <class Pair>
Body pair(const Arguments& arguments) {
    return Pair{arguments.key(), arguments.value()};
}

struct Verb {
    std::string_view name;
    Body (*read)(const Arguments&);
    std::string_view reply{};  // PMI-2 just adds "-response"
};

using In = const Arguments&;

constexpr auto pmi1_verbs = std::to_array<Verb>({
    {"initack", plain<request::Dialled>, "initack"},
    {"init", [](In in) -> Body { return request::Init{in.number<int>("pmi_version")}; }, "response_to_init"},
    {"finalize", plain<request::Finalize>, "finalize_ack"},
    {"abort", abort_of},
    {"get_maxes", plain<request::GetLimits>, "maxes"},
    {"get_appnum", plain<request::GetAppNumber>, "appnum"},
    {"get_universe_size", plain<request::GetUniverseSize>, "universe_size"},
    {"get_my_kvsname", plain<request::GetJobName>, "my_kvsname"},
    {"put", pair<request::Put>, "put_result"},
    {"get", keyed<request::Get>, "get_result"},
    {"barrier_in", plain<request::Barrier>, "barrier_out"},
    {"publish_name",
     [](In in) -> Body {
         return request::Publish{in.key("service"), in.value("port")};
     },
     "publish_result"},
    {"lookup_name", [](In in) -> Body { return request::Lookup{in.key("service")}; }, "lookup_result"},
    {"unpublish_name", [](In in) -> Body { return request::Unpublish{in.key("service")}; }, "unpublish_result"},
    {"spawn", [](In in) -> Body { return spawn_of(in, pmi1_spawn); }, "spawn_result"},
});

constexpr auto pmi2_verbs = std::to_array<Verb>({
    {"fullinit", plain<request::Introduce>},
    {"finalize", plain<request::Finalize>},
    {"abort", abort_of},
    {"job-getid", plain<request::GetJobName>},
    {"info-getjobattr", keyed<request::GetJobAttribute>},
    {"kvs-put", pair<request::Put>},
    {"kvs-get", keyed<request::Get>},
    {"kvs-fence", plain<request::Barrier>},
    {"info-putnodeattr", pair<request::PutNodeAttribute>},
    {"info-getnodeattr", get_node_attribute},
    {"ring",
     [](In in) -> Body {
         return request::Ring{in.value("ring-left"), in.value("ring-right")};
     }},
    {"name-publish",
     [](In in) -> Body {
         return request::Publish{in.key("name"), in.value("port")};
     }},
    {"name-lookup", [](In in) -> Body { return request::Lookup{in.key("name")}; }},
    {"name-unpublish", [](In in) -> Body { return request::Unpublish{in.key("name")}; }},
    {"spawn", [](In in) -> Body { return spawn_of(in, pmi2_spawn); }},
});

const Verb* find_verb(std::span<const Verb> verbs, std::string_view name) {
    const auto found = std::find_if(verbs.begin(), verbs.end(), [&](const Verb& verb) { return verb.name == name; });
    return found == verbs.end() ? nullptr : &*found;
}

}  // namespace

Result<Request> interpret(const Command& command) {
    const bool pmi2 = command.protocol == Protocol::pmi2;
    const std::string shown = printable(command.name, 40);
    const auto has_nul = [](const Field& field) { return field.value.find('\0') != std::string::npos; };
    if (std::any_of(command.fields.begin(), command.fields.end(), has_nul)) {
        return fail(Errc::malformed, "\"{}\" has a null byte", shown);
    }
    const Verb* verb = pmi2 ? find_verb(pmi2_verbs, command.name) : find_verb(pmi1_verbs, command.name);
    // Only in PMI-2 does a command tell what its reply is called.
    if (verb == nullptr && (!pmi2 || shown != command.name)) return fail(Errc::malformed, "\"{}\" is unknown", shown);

    std::optional<Error> flaw;
    const Arguments arguments(command.fields, flaw);
    Request meaning{verb != nullptr ? verb->read(arguments) : request::Refused{{Errc::unsupported, "not supported"}},
                    {command.protocol, pmi2 ? command.name + "-response" : std::string(verb->reply), {}}};
    // The thread's id tells a client with several threads whose reply it has.
    if (pmi2 && arguments.has("thrid")) meaning.reply.fields.push_back({"thrid", arguments.key("thrid")});

    if (flaw && flaw->code == Errc::malformed) return fail(Errc::malformed, "\"{}\" {}", shown, flaw->message);
    if (flaw) meaning.body = request::Refused{*flaw};
    return meaning;
}

}  // namespace pmix_custom::pmi
