// PMI's syntax and meaning, its process mapping and its store. The commands are as MPICH and libpmi2 write them.
#include <random>

#include "pmi/channel.h"
#include "pmi/key_space.h"
#include "pmi/request.h"
#include "quirks/mpich.h"
#include "support/check.h"

namespace pmix_custom::pmi {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;

Result<std::vector<Command>> read_all(std::string_view text, size_t piece_bytes = SIZE_MAX) {
    CommandReader reader;
    std::vector<Command> commands;
    while (!text.empty()) {
        std::string_view piece = text.substr(0, piece_bytes);
        text.remove_prefix(piece.size());
        while (!piece.empty()) {
            const auto step = reader.feed(piece);
            if (!step) return failure_of(step);
            if (const std::optional<Command>& command = *step) commands.push_back(*command);
        }
    }
    return commands;
}

Result<Request> request_in(std::string_view text) {
    return read_all(text).and_then([](const auto& commands) {
        CHECK_EQ(commands.size(), 1);
        return interpret(commands.front());
    });
}

template <class Body>
Body body_in(std::string_view text) {
    const Request request = MUST(request_in(text));
    CHECK(std::holds_alternative<Body>(request.body));
    return std::get<Body>(request.body);
}

std::string counted(const std::string& body) {
    return fmt::format("{:<6}{}", body.size(), body);
}

const char* const two_programs =
    "mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\narg1=x=1; y\narg2=\nargcnt=2\n"
    "preput_num=1\npreput_key_0=PORT\npreput_val_0=tag#0$\n"
    "info_num=3\ninfo_key_0=wdir\ninfo_val_0=/w d\ninfo_key_1=host\ninfo_val_1=n1,n2\ninfo_key_2=soft\ninfo_val_2=1\n"
    "endcmd\n"
    "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nargcnt=0\ninfo_num=0\nendcmd\n";

void check_two_programs(const request::Spawn& spawn) {
    CHECK_EQ(spawn.programs.size(), 2);
    CHECK_EQ(spawn.programs[0].argv, Strings{"./a b", "x=1; y", ""});
    CHECK_EQ(spawn.programs[0].count, 2);
    CHECK_EQ(spawn.programs[0].directory, "/w d");
    CHECK_EQ(spawn.programs[0].hosts, Strings{"n1", "n2"});
    CHECK_EQ(spawn.programs[1].argv, Strings{"c"});
    CHECK_EQ(spawn.programs[1].count, 1);
    CHECK(spawn.programs[1].directory.empty() && spawn.programs[1].hosts.empty());
    CHECK_EQ(spawn.preput, Pairs{{"PORT", "tag#0$"}});
}

TEST(commands_of_every_form_are_read_in_pieces_of_any_size) {
    const std::string text = "cmd=init pmi_version=2\n"s + counted("cmd=kvs-put;key=;value=;;a;;;") + two_programs +
                             "    14cmd=kvs-fence;cmd=finalize\n";
    const auto whole = MUST(read_all(text));
    CHECK_EQ(whole.size(), 5);
    CHECK_EQ(whole[0], Command{Protocol::pmi1, "init", {{"pmi_version", "2"}}});
    CHECK_EQ(whole[1], Command{Protocol::pmi2, "kvs-put", {{"key", ""}, {"value", ";a;"}}});
    CHECK_EQ(whole[2].name, "spawn");
    CHECK_EQ(whole[3], Command{Protocol::pmi2, "kvs-fence", {}});
    CHECK_EQ(whole[4], Command{Protocol::pmi1, "finalize", {}});
    for (size_t piece = 1; piece < text.size(); ++piece) CHECK_EQ(MUST(read_all(text, piece)), whole);
}

TEST(pmi1_text_may_have_spaces) {
    CHECK_EQ(body_in<request::Put>("cmd=put kvsname=1.0 key=k value=a  key=b \n").value, "a  key=b ");
    const auto name = body_in<request::Publish>("cmd=publish_name service=my ocean port=tag#0$ x=1\n");
    CHECK_EQ(name.name, "my ocean");
    CHECK_EQ(name.port, "tag#0$ x=1");
}

TEST(aborts_of_each_client) {
    CHECK_EQ(body_in<request::Abort>("cmd=abort exitcode=-1\n").code, -1);
    CHECK_EQ(body_in<request::Abort>("cmd=abort exitcode=2 message=abort\n").text, "");
    CHECK_EQ(body_in<request::Abort>("cmd=abort message=Fatal error in X, error stack:\n").text, "Fatal error in X");
    const auto mpich = body_in<request::Abort>("cmd=abort exitcode=7 message=called MPI_Abort(comm=0x84, 7)\n");
    CHECK_EQ(mpich.code, 7);
    CHECK_EQ(mpich.text, "called MPI_Abort(comm=0x84, 7)");
    const auto slurm = body_in<request::Abort>(counted("cmd=abort;isworld=TRUE;msg=no mesh;"));
    CHECK_EQ(slurm.code, 1);
    CHECK_EQ(slurm.text, "no mesh");
}

TEST(spawn_means_the_same_in_both_protocols) {
    check_two_programs(body_in<request::Spawn>(two_programs));
    check_two_programs(
        body_in<request::Spawn>(counted("cmd=spawn;ncmds=2;preputcount=1;ppkey0=PORT;ppval0=tag#0$;"
                                        "subcmd=./a b;maxprocs=2;argc=2;argv0=x=1;; y;argv1=;"
                                        "infokeycount=2;infokey0=wdir;infoval0=/w d;infokey1=hosts;infoval1=n1,n2;"
                                        "subcmd=c;maxprocs=1;argc=0;")));
}

TEST(a_malformed_command_is_explained) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"hello \x1b[2J\n", R"("hello \x1b[2J" does not start with cmd=)"},
        {"\n", R"("" does not start with cmd=)"},
        {"cmd=dance\n", R"("dance" is unknown)"},
        {"cmd=get kvsname=1.0\n", R"("get" has no key)"},
        {"cmd=init pmi_version=one\n", R"("init" has no number for pmi_version)"},
        {"cmd=get key=a\0b\n"s, R"("get" has a null byte)"},
        {"12x   cmd=", R"("12x   " is not a length)"},
        {counted(""), R"("" does not start with cmd=)"},
        {counted("cmd=kvs-fence"), R"("cmd=kvs-fence" does not end with a semicolon)"},
        {counted("cmd=kvs-get;key;"), R"("key;" is not KEY=VALUE)"},
        {counted("cmd=spawn;ncmds=0;"), R"("spawn" has no subcmd)"},
        {"mcmd=spawn\nnprocs\n", R"("nprocs" is not KEY=VALUE)"},
        {"mcmd=spawn\nnprocs=-1\nexecname=a\nendcmd\n", R"("spawn" has no number for nprocs)"},
        {"mcmd=spawn\nnprocs=1\nexecname=a\nargcnt=4000000000\nendcmd\n", R"("spawn" has no arg1)"},
    };
    for (const auto& [text, message] : cases) CHECK_EQ(ERROR_OF(request_in(text)).message, message);
}

TEST(a_command_of_any_form_has_a_limit) {
    std::string endless_spawn = "mcmd=spawn\n";
    while (endless_spawn.size() <= max_command_bytes) endless_spawn += "a=b\n";
    for (const std::string& text : {std::string(max_command_bytes, 'c'), "999999"s, endless_spawn}) {
        CHECK_EQ(ERROR_OF(read_all(text, 1000)).code, Errc::too_large);
    }
}

TEST(what_the_caller_of_a_library_can_get_wrong_is_only_refused) {
    const auto put = [](size_t key, size_t value) {
        return fmt::format("cmd=put key={} value={}\n", std::string(key, 'k'), std::string(value, 'v'));
    };
    CHECK_EQ(body_in<request::Put>(put(max_key_bytes, max_value_bytes)).value.size(), max_value_bytes);
    CHECK_EQ(body_in<request::Refused>(put(max_key_bytes + 1, 1)).reason.message, "the key is longer than 256 bytes");
    CHECK_EQ(body_in<request::Refused>(put(1, max_value_bytes + 1)).reason.code, Errc::too_large);
    CHECK_EQ(body_in<request::Refused>(counted("cmd=job-connect;jobid=1;")).reason.code, Errc::unsupported);
}

TEST(a_reply_names_its_command_and_thread) {
    CHECK_EQ(MUST(request_in("cmd=barrier_in\n")).reply, Command{Protocol::pmi1, "barrier_out", {}});
    CHECK_EQ(MUST(request_in(counted("cmd=kvs-fence;thrid=0x10;"))).reply,
             Command{Protocol::pmi2, "kvs-fence-response", {{"thrid", "0x10"}}});
}

TEST(replies_are_encoded_unless_the_client_would_misread_them) {
    CHECK_EQ(MUST(encode({Protocol::pmi1, "r", {{"rc", "0"}, {"value", "a;b"}}})), "cmd=r rc=0 value=a;b\n");
    CHECK_EQ(MUST(encode({Protocol::pmi2, "r", {{"value", "a;\n"}}})), "17    cmd=r;value=a;;\n;");
    CHECK(!encode({Protocol::pmi1, "r", {{"value", "a\ncmd=forged"}}}));
    CHECK(!encode({Protocol::pmi2, "r", {{"value", "a\0b"s}}}));
    CHECK(!encode({Protocol::pmi2, "r", {{"value", std::string(max_value_bytes + 1, 'v')}}}));
}

std::vector<NodeId> layout_of(uint32_t ranks, const std::function<NodeId(Rank)>& node_of) {
    std::vector<NodeId> nodes(ranks);
    for (Rank rank = 0; rank < ranks; ++rank) nodes[rank] = node_of(rank);
    return nodes;
}

std::vector<NodeId> expand_mapping(std::string_view mapping, size_t ranks) {
    const auto words = split(mapping, "(),");
    const auto number = [&](size_t i) { return MUST(parse_number<uint32_t>(words.at(i))); };
    std::vector<NodeId> nodes;
    for (size_t i = 1; nodes.size() < ranks; i = i + 3 < words.size() ? i + 3 : 1) {
        for (uint32_t k = 0; k < number(i + 1); ++k) nodes.insert(nodes.end(), number(i + 2), number(i) + k);
    }
    nodes.resize(ranks);
    return nodes;
}

TEST(regular_layouts_have_short_mappings) {
    const auto mapping = [](const auto& nodes) { return MUST(mpich::process_mapping(nodes, max_mapping_bytes)); };
    CHECK_EQ(mapping(std::vector<NodeId>{0}), "(vector,(0,1,1))");
    CHECK_EQ(mapping(std::vector<NodeId>{0, 0, 0, 1, 1, 1, 2, 2}), "(vector,(0,2,3),(2,1,2))");
    CHECK_EQ(mapping(std::vector<NodeId>{0, 1, 0, 1, 0}), "(vector,(0,2,1),(0,2,1),(0,1,1))");
    CHECK_EQ(mapping(std::vector<NodeId>{2, 0, 0, 1}), "(vector,(0,1,1),(1,1,2),(2,1,1))");
    CHECK_EQ(mapping(layout_of(1280000, [](Rank rank) { return rank / 128; })), "(vector,(0,10000,128))");
    CHECK_EQ(mapping(layout_of(1279999, [](Rank rank) { return rank % 10000; })), "(vector,(0,10000,1))");
    CHECK_EQ(mapping(layout_of(100001, [](Rank rank) { return rank / 4 % 100; })), "(vector,(0,100,4))");
}

TEST(a_mapping_is_right_and_within_its_limit_or_absent) {
    std::minstd_rand random(1);
    size_t absent = 0;
    for (int round = 0; round < 500; ++round) {
        const auto pattern = layout_of(1 + random() % 24, [&](Rank) { return random() % 4; });
        const auto nodes = layout_of(1 + random() % 60, [&](Rank rank) { return pattern[rank % pattern.size()]; });
        const auto mapping = mpich::process_mapping(nodes, 79);
        if (!mapping) {
            ++absent;
            continue;
        }
        CHECK_LE(mapping->size(), 79);
        const auto read = expand_mapping(*mapping, nodes.size());
        for (size_t a = 0; a < nodes.size(); ++a) {
            for (size_t b = 0; b < a; ++b) CHECK_EQ(read[a] == read[b], nodes[a] == nodes[b]);
        }
    }
    CHECK(absent > 50 && absent < 450);
}

std::string value_in(const Store& store, const std::string& key) {
    return store.find(key) != nullptr ? *store.find(key) : "(none)";
}

TEST(stores_agree_after_merging_the_same_news) {
    Store a(1000);
    Store b(1000);
    MUST(a.put("a", "old"));
    MUST(a.put("a", "1"));
    MUST(a.put("both", "from a"));
    MUST(a.keep("private", "2"));
    MUST(b.put("both", "from b"));
    Rope news(a.take_pending_puts());
    news.append(b.take_pending_puts());
    for (Store* store : {&a, &b}) {
        MUST(store->merge(news.flatten()));
        CHECK_EQ(value_in(*store, "a"), "1");
        CHECK_EQ(value_in(*store, "both"), "from b");
        CHECK(store->take_pending_puts().empty());
    }
    CHECK_EQ(value_in(b, "private"), "(none)");
    CHECK_EQ(ERROR_OF(b.merge(news.flatten().slice(0, news.size() - 1))).code, Errc::malformed);
}

TEST(a_store_is_bounded_by_what_it_holds) {
    Store store(Store::entry_overhead + 4);
    for (int i = 0; i < 100; ++i) MUST(store.put("k", "123"));
    CHECK_CONTAINS(ERROR_OF(store.put("k", "1234")).message, "PMIxMaxFenceBytes=68");
    CHECK_EQ(ERROR_OF(store.put("", "")).code, Errc::too_large);
    CHECK_EQ(value_in(store, "k"), "123");

    Store other(Store::entry_overhead);
    CHECK_EQ(ERROR_OF(other.merge(store.take_pending_puts())).code, Errc::too_large);
}

}  // namespace
}  // namespace pmix_custom::pmi
