// The parts of the coordinator's services that need no network: names, spawning and the trace.
#include <algorithm>

#include "base/wire.h"
#include "coordinator/spawn/node_choice.h"
#include "coordinator/spawn/srun_command.h"
#include "coordinator/steps/names.h"
#include "inspect/srun/trace.h"
#include "protocol/ticket.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using service::Persistence;
using service::Scope;
using Hosts = std::vector<std::string>;

struct Directory {
    static constexpr StepId step{7, 0};

    Result<> publish(Rank rank, Scope scope, const std::string& value, Persistence persistence = Persistence::step) {
        return store.publish({rank, scope, persistence, {{"key", {true, Bytes(value)}}}});
    }

    // The value that the seeker gets, or "none".
    std::string seen_by(ProcessId seeker, const std::string& node, const std::string& key = "key") {
        service::Lookup request;
        request.seeker = seeker;
        request.node_name = node;
        request.keys = {key};
        const auto found = store.find(request);
        return found.empty() ? "none" : std::string(found.front().value.content.view());
    }

    Layout layout = MUST(Layout::make({"a", "b"}, {0, 0, 1}));
    NameStore store{step, layout};
};

TEST(the_nearest_scope_that_reaches_the_seeker_wins) {
    Directory names;
    for (const auto& [scope, value] : std::map<Scope, std::string>{
             {Scope::job, "job"}, {Scope::step, "step"}, {Scope::node, "node"}, {Scope::process, "process"}}) {
        MUST(names.publish(0, scope, value));
    }
    CHECK_EQ(names.seen_by({Directory::step, 0}, "a"), "process");
    CHECK_EQ(names.seen_by({Directory::step, 1}, "a"), "node");
    CHECK_EQ(names.seen_by({Directory::step, 2}, "b"), "step");
    CHECK_EQ(names.seen_by({{7, 1}, 0}, "b"), "job");
}

TEST(a_name_is_taken_only_within_its_scope_and_a_clash_publishes_nothing) {
    Directory names;
    MUST(names.publish(0, Scope::node, "first"));
    MUST(names.publish(2, Scope::node, "elsewhere"));
    const service::PublishedValue value{true, Bytes("second")};
    CHECK_EQ(ERROR_OF(names.store.publish({1, Scope::node, {}, {{"another", value}, {"key", value}}})).code,
             Errc::exists);
    CHECK_EQ(names.seen_by({Directory::step, 1}, "a", "another"), "none");
    CHECK_EQ(ERROR_OF(names.publish(3, Scope::job, "")).code, Errc::malformed);
}

TEST(a_name_lasts_as_long_as_it_was_meant_to) {
    Directory names;
    const auto seen = [&] { return names.seen_by({Directory::step, 2}, "b"); };
    MUST(names.publish(0, Scope::job, "once", Persistence::first_read));
    CHECK_EQ(seen(), "once");
    CHECK_EQ(seen(), "none");

    MUST(names.publish(0, Scope::job, "mortal", Persistence::process));
    names.store.publisher_ended(1);
    CHECK_EQ(seen(), "mortal");
    names.store.publisher_ended(0);
    CHECK_EQ(seen(), "none");

    MUST(names.publish(1, Scope::job, "lasting"));
    names.store.publisher_ended(1);
    CHECK_EQ(ERROR_OF(names.store.unpublish({0, {"key"}})).code, Errc::not_found);
    CHECK_EQ(seen(), "lasting");
    MUST(names.store.unpublish({1, {}}));
    CHECK_EQ(seen(), "none");
}

TEST(published_bytes_are_bounded_and_given_back) {
    Directory names;
    const std::string half(NameStore::max_bytes / 2, 'x');
    MUST(names.publish(0, Scope::process, half));
    CHECK_EQ(ERROR_OF(names.publish(1, Scope::process, half)).code, Errc::too_large);
    MUST(names.store.unpublish({0, {"key"}}));
    MUST(names.publish(1, Scope::process, half));
}

Program program_of(uint32_t count, Hosts hosts = {}) {
    Program program;
    program.count = count;
    program.hosts = std::move(hosts);
    return program;
}

Occupancy two_nodes(uint32_t slots, uint32_t cpus, std::map<std::string, uint32_t> busy = {}, bool overcommit = false) {
    return {{{{"a", cpus}, {"b", cpus}}}, {{{slots, 2}}}, std::move(busy), overcommit};
}

TEST(new_ranks_take_idle_slots_first_and_never_share_a_cpu) {
    const Occupancy idle = two_nodes(2, 2);
    CHECK_EQ(MUST(place({program_of(3)}, two_nodes(2, 2, {{"a", 5}, {"b", 1}}))), Hosts{"b", "a", "a"});
    CHECK_EQ(MUST(place({program_of(3)}, two_nodes(2, 8, {{"a", 1}}))), Hosts{"a", "b", "b"});
    CHECK_EQ(MUST(place({program_of(5)}, two_nodes(2, 8, {{"a", 1}}))), Hosts{"a", "b", "b", "a", "a"});
    CHECK_EQ(MUST(place({program_of(2), program_of(2, {"a:2"})}, idle)), Hosts{"b", "b", "a", "a"});
    CHECK_CONTAINS(ERROR_OF(place({program_of(UINT32_MAX)}, idle)).message, "has 4 CPUs left");
    CHECK_CONTAINS(ERROR_OF(place({program_of(3, {"a", "a"})}, idle)).message, "2 CPUs left for them on");
    CHECK_EQ(ERROR_OF(place({program_of(1, {"c\n"})}, idle)).message, "c\\n is not a node of the allocation");
}

TEST(overcommitted_ranks_are_spread_evenly_up_to_a_limit) {
    CHECK_EQ(MUST(place({program_of(5)}, two_nodes(1, 1, {}, true))), Hosts{"a", "b", "a", "b", "a"});
    CHECK_CONTAINS(ERROR_OF(place({program_of(UINT32_MAX)}, two_nodes(1, 1, {}, true))).message, "no room");
}

TEST(a_spawned_srun_inherits_the_job_and_few_of_the_parents_options) {
    SpawnOrder order{{{42, 3}, 1}, 0, {program_of(1), program_of(2)}};
    order.programs[0].argv = {"app", "$(x) 'y'\n"};
    CHECK_EQ(order.app_of_each_rank(), std::vector<uint32_t>{0, 1, 1});

    SrunContext srun;
    srun.environment = {{"HOME", "/h"}, {"SLURM_JOB_ID", "42"}, {"SLURM_NTASKS", "9"}, {"SRUN_DEBUG", "1"}};
    srun.options = {{"label", "set"}, {"output", "a b"}};
    const ProcessOptions command = srun_command(srun, order, {{"b", "a", "b"}, 4}, 9);
    CHECK_EQ(command.descriptors.at(3), 9);
    for (const char* argument :
         {"--jobid=42", "--ntasks=3", "--nodelist=/proc/self/fd/3", "--gres=gpu:4", "--label", "--output=a b"}) {
        CHECK_EQ(std::count(command.arguments.begin(), command.arguments.end(), argument), 1);
    }
    CHECK_EQ(command.environment, Hosts{"HOME=/h", "SLURM_JOB_ID=42", "SLURM_JOB_NUM_NODES=2",
                                        fmt::format("{}={}", SpawnOrder::variable, wire::to_text(order))});
}

// The limit is Linux's MAX_ARG_STRLEN, and Slurm's too.
TEST(the_fullest_ticket_fits_one_variable) {
    Ticket::Details details;
    details.layout = Bytes(std::string(Ticket::max_layout_bytes, 'x'));
    details.programs = {program_of(1, {std::string(SpawnOrder::max_bytes, 'x')})};
    Ticket ticket;
    ticket.set_details(details);
    CHECK(MUST(ticket.details()).layout);
    CHECK_LE(fmt::format("{}={}", Ticket::variable, ticket.to_text()).size() + 1, 128 * 1024);
}

TEST(a_trace_says_where_start_up_time_went) {
    using Kind = control::Span::Kind;
    const Layout layout = MUST(Layout::make({"a", "b\"\n"}, {0, 1}));
    StepTrace trace(layout, 1000);
    CHECK_EQ(trace.summary(), Hosts{"start-up: no node reported."});
    trace.add(0, {{{Kind::agent_start, 3000, 1000, 0, {}},
                   {Kind::rank_connect, 4000, 6000, 0, {}},
                   {Kind::collective, 12'000, 1500, 64, Activity::fence},
                   {Kind::collective, 50'000, 100, 0, Activity::fence}}});
    trace.add(1, {{{Kind::agent_start, 2000, 4000, 0, {}}, {Kind::rank_connect, 6000, 1000, 1, {}}}});
    CHECK_EQ(trace.summary(),
             Hosts{"start-up of 2 ranks on 2 nodes took 12.5 ms: Slurm's launch 2.0 ms, agents 3.0 ms, programs until "
                   "init 4.0 ms, programs in init 2.0 ms, first fence 1.5 ms.",
                   "start-up was slowest on a, which was ready after 11.0 ms."});
    CHECK_CONTAINS(trace.to_json(), R"("name":"fence","pid":1,"tid":0,"ts":11000,"dur":1500,"args":{"bytes":64}})");
    CHECK_CONTAINS(trace.to_json(), R"("args":{"name":"b\u0022\u000a"})");
}

}  // namespace
}  // namespace pmix_custom
