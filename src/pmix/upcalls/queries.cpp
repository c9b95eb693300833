#include <sys/wait.h>

#include <algorithm>

#include "base/process.h"
#include "base/text.h"
#include "pmix/bridge.h"
#include "pmix/registration.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

struct Question {
    std::string key;
    std::optional<std::string> nspace;
    std::optional<std::string> pset;
    std::optional<std::string> host;
};

// Adds its answer to the list, if it has one, and then calls `next`.
using Answerer = void (*)(const Question&, InfoList& answers, const Action& next);

void answer_psets(const Question& question, InfoList& answers, const Action& next) {
    const Step& step = own_step();
    const std::vector<std::string> names = pset_names(step.layout);
    if (question.key == PMIX_QUERY_NUM_PSETS) answers.add_size(PMIX_QUERY_NUM_PSETS, names.size());
    if (question.key == PMIX_QUERY_PSET_NAMES) answers.add_text(PMIX_QUERY_PSET_NAMES, join(names, ","));
    if (question.key == PMIX_QUERY_PSET_MEMBERSHIP) {
        const auto app = static_cast<size_t>(std::find(names.begin(), names.end(), question.pset) - names.begin());
        std::vector<pmix_proc_t> members;
        for (Rank rank = 0; app < names.size() && rank < step.layout.size(); ++rank) {
            if (step.layout.app_of(rank) == app) members.push_back(proc_of({step.id, rank}));
        }
        if (!members.empty()) answers.add_array(PMIX_QUERY_PSET_MEMBERSHIP, members, PMIX_PROC);
    }
    next();
}

// PMIX_QUERY_RESOLVE_PEERS, which libpmix has from 5.0.7. Without an answer it looks in what has been registered.
constexpr const char* resolve_peers = "pmix.qry.peers";

void answer_peers(const Question& question, InfoList& answers, const Action& next) {
    const Step& step = own_step();
    const bool names_none = question.nspace.value_or("").empty();
    const bool is_of_this_step =
        names_none ? bridge().other_steps.known.empty() : question.nspace == namespace_of(step.id);
    if (const auto there = step.layout.find_node(question.host.value_or("")); there && is_of_this_step) {
        std::vector<pmix_proc_t> peers;
        for (const Rank rank : step.layout.ranks_on(*there)) peers.push_back(proc_of({step.id, rank}));
        answers.add_array(resolve_peers, peers, PMIX_PROC);
    }
    next();
}

void answer_of_job(const Question& question, InfoList& answers, const Action& next) {
    const bool wants_time = question.key == PMIX_TIME_REMAINING;
    node().ask_coordinator(service::Survey{wants_time},
                           [&answers, wants_time, next](const Result<service::Survey::Reply>& job) {
                               if (job && wants_time && job->seconds_left)
                                   answers.add_u32(PMIX_TIME_REMAINING, *job->seconds_left);
                               if (job && !wants_time) {
                                   std::vector<std::string> names;
                                   for (const StepId step : job->steps) names.push_back(namespace_of(step));
                                   answers.add_text(PMIX_QUERY_NAMESPACES, join(names, ","));
                               }
                               next();
                           });
}

pmix_proc_state_t state_of(const RankState& rank) {
    if (rank.died()) return PMIX_PROC_STATE_TERM_WO_SYNC;
    if (rank.ended) return PMIX_PROC_STATE_TERMINATED;
    if (rank.pid == 0) return PMIX_PROC_STATE_LAUNCH_UNDERWAY;
    return rank.stage == Stage::connected ? PMIX_PROC_STATE_CONNECTED : PMIX_PROC_STATE_RUNNING;
}

void add_table(const Question& question, StepId step, const service::ListProcesses::Reply& list, InfoList& answers) {
    const auto layout = Layout::decode(list.layout);
    if (!layout || layout->size() != list.ranks.size()) return;
    std::vector<std::string> programs;
    for (uint32_t app = 0; app < layout->apps().size(); ++app) {
        const std::string command = step == own_step().id ? command_of(own_step(), app).value_or("") : "";
        programs.push_back(command.substr(0, command.find(' ')));
    }
    std::vector<pmix_proc_info_t> table;
    for (Rank rank = 0; rank < layout->size(); ++rank) {
        const std::string& host = layout->name_of(layout->node_of(rank));
        if (question.key == PMIX_QUERY_LOCAL_PROC_TABLE && host != own_step().node_name()) continue;
        const RankState& state = list.ranks[rank];
        pmix_proc_info_t& row = table.emplace_back();
        row.proc = proc_of({step, rank});
        row.hostname = const_cast<char*>(host.c_str());
        row.executable_name = programs[layout->app_of(rank)].data();
        row.pid = static_cast<pid_t>(state.pid);
        row.exit_code = WEXITSTATUS(state.wait_status.value_or(0));
        row.state = state_of(state);
    }
    if (!table.empty()) answers.add_array(question.key.c_str(), table, PMIX_PROC_INFO);
}

void answer_table(const Question& question, InfoList& answers, const Action& next) {
    const auto step = question.nspace ? step_of_namespace(*question.nspace) : own_step().id;
    if (!step) return next();
    node().ask_coordinator(service::ListProcesses{*step}, [&answers, question, step, next](const auto& list) {
        if (list) add_table(question, *step, *list, answers);
        next();
    });
}

Answerer answerer_for(std::string_view key) {
    if (key == PMIX_QUERY_NUM_PSETS || key == PMIX_QUERY_PSET_NAMES || key == PMIX_QUERY_PSET_MEMBERSHIP)
        return answer_psets;
    if (key == resolve_peers) return answer_peers;
    if (key == PMIX_QUERY_NAMESPACES || key == PMIX_TIME_REMAINING) return answer_of_job;
    if (key == PMIX_QUERY_PROC_TABLE || key == PMIX_QUERY_LOCAL_PROC_TABLE) return answer_table;
    return nullptr;
}

struct Inquiry {
    std::vector<Question> questions;
    InfoList answers;
    pmix_info_cbfunc_t callback = nullptr;
    void* context = nullptr;
};

void answer_from(const std::shared_ptr<Inquiry>& inquiry, size_t index) {
    if (index < inquiry->questions.size()) {
        const Question& question = inquiry->questions[index];
        const auto next = [inquiry, index] {
            node().loop.defer([inquiry, index] { answer_from(inquiry, index + 1); });
        };
        return answerer_for(question.key)(question, inquiry->answers, next);
    }
    Result<InfoList> answers = std::move(inquiry->answers);
    if (answers->size() == 0) answers = fail(Errc::not_found, "no answer");
    complete(inquiry->callback, inquiry->context, std::move(answers));
}

pmix_status_t query(pmix_proc_t* /*server*/, pmix_query_t* queries, size_t count, pmix_info_cbfunc_t callback,
                    void* context) {
    return upcall([&] {
        const auto inquiry = std::make_shared<Inquiry>(Inquiry{{}, {}, callback, context});
        for (const pmix_query_t& one : std::span(queries, count)) {
            const InfoView qualifiers(one.qualifiers, one.nqual);
            for (const std::string& key : strings_of(one.keys)) {
                if (answerer_for(key) == nullptr) continue;
                inquiry->questions.push_back({key, qualifiers.text(PMIX_NSPACE), qualifiers.text(PMIX_PSET_NAME),
                                              qualifiers.text(PMIX_HOSTNAME)});
            }
        }
        if (inquiry->questions.empty()) return PMIX_ERR_NOT_SUPPORTED;
        return on_loop([inquiry] { answer_from(inquiry, 0); });
    });
}

}  // namespace

void serve_queries(pmix_server_module_t& module) {
    module.query = query;
}

}  // namespace pmix_custom::pmix
