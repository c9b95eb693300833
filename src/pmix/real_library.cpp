#include "pmix/real_library.h"

#include "base/callbacks.h"
#include "pmix/bridge.h"
#include "pmix/other_steps.h"
#include "pmix/workarounds/internals.h"
#include "pmix/workarounds/packing.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

fence::PackedValues values_in(const pmix_value_t& all) {
    if (all.type != PMIX_DATA_ARRAY || all.data.darray->type != PMIX_INFO) return {};
    fence::PackedValues values;
    for (const pmix_info_t& item : InfoView(static_cast<pmix_info_t*>(all.data.darray->array), all.data.darray->size)) {
        if (auto value = pack_value(item)) values.push_back(std::move(*value));
    }
    return values;
}

}  // namespace

// All the answers are gathered on libpmix's thread, and cross to the loop together.
void RealLibrary::read_values(modex::Readers readers, std::function<void(std::vector<fence::PackedValues>)> done) {
    struct Reading {
        InfoList directives;
        std::vector<fence::PackedValues> values;
    };
    struct Question {
        pmix_proc_t proc;
        fence::PackedValues* values;
        Action answered;
    };
    const auto found = [](pmix_status_t status, pmix_value_t* all, void* context) {
        const std::unique_ptr<Question> question(static_cast<Question*>(context));
        upcall([&] {
            if (status == PMIX_SUCCESS && all != nullptr) *question->values = values_in(*all);
            question->answered();
            return PMIX_SUCCESS;
        });
        // The Standard has libpmix release the value after this call, but 4.2 to 7.0 don't.
        if (all != nullptr && has_known_bytes()) PMIX_VALUE_RELEASE(all);
    };
    on_progress_thread([readers, found, done = std::move(done)] {
        const auto ranks = own_step().local_ranks();
        const auto reading = std::make_shared<Reading>(Reading{{}, std::vector<fence::PackedValues>(ranks.size())});
        const pmix_scope_t scope = readers == modex::Readers::this_node ? PMIX_LOCAL : PMIX_REMOTE;
        InfoList& directives =
            reading->directives.add(PMIX_DATA_SCOPE, &scope, PMIX_SCOPE).add_flag(PMIX_OPTIONAL, true);
        const Action answered = countdown(
            ranks.size(), [reading, done] { on_loop([reading, done] { done(std::move(reading->values)); }); });
        for (size_t index = 0; index < ranks.size(); ++index) {
            auto* question = new Question{proc_of({own_step().id, ranks[index]}), &reading->values[index], answered};
            const pmix_status_t status =
                PMIx_Get_nb(&question->proc, nullptr, directives.data(), directives.size(), found, question);
            if (status != PMIX_SUCCESS) found(status, nullptr, question);
        }
    });
}

// A rank's data for another node is packed just as in a blob, but can be asked for only if it has committed.
void RealLibrary::collect(const RankSet& ranks, Callback<Bytes> done) {
    if (!has_known_bytes()) return done(fail(Errc::unsupported, "libpmix has lost the data of a fence"));
    read_values(modex::Readers::other_nodes, [this, ranks, done](const std::vector<fence::PackedValues>& values) {
        const Step& step = own_step();
        const auto packed = std::make_shared<std::vector<modex::PackedRank>>();
        for (const Rank rank : step.local_ranks()) {
            if (ranks.contains(rank) && !values[step.layout.local_rank(rank)].empty()) packed->push_back({rank, {}});
        }
        const Action answered =
            countdown(packed->size(), [packed, done] { done(pack_blob(namespace_of(own_step().id), *packed)); });
        for (modex::PackedRank& one : *packed) {
            await_commit(one.rank, [&one, answered](const Result<Bytes>& data) {
                one.values = data.value_or(Bytes()).view();
                answered();
            });
        }
    });
}

bool RealLibrary::has_qualified(const Bytes& blob) const {
    return has_packed_text(blob.view(), "pmix.qual.val");
}

void RealLibrary::await_commit(Rank rank, Callback<Bytes> done) {
    const auto committed = [](pmix_status_t status, char* data, size_t size, void* context) {
        const std::shared_ptr<Callback<Bytes>> reply(static_cast<Callback<Bytes>*>(context));
        upcall([&] {
            Result<Bytes> copy = Bytes(std::string(data, data == nullptr ? 0 : size));
            if (status != PMIX_SUCCESS) copy = fail(Errc::not_found, "it has put nothing");
            return on_loop([reply, copy] { (*reply)(copy); });
        });
    };
    const pmix_proc_t proc = proc_of({own_step().id, rank});
    auto* context = new Callback<Bytes>(std::move(done));
    const pmix_status_t status = PMIx_server_dmodex_request(&proc, committed, context);
    if (status != PMIX_SUCCESS) committed(status, nullptr, 0, context);
}

bool RealLibrary::holds_key(const Bytes& data, const std::string& key) const {
    return has_packed_text(data.view(), key);
}

void RealLibrary::catch_up(Action done) {
    on_progress_thread([done = std::move(done)] { on_loop(done); });
}

void RealLibrary::count_arrivals(const void* collective, std::function<void(std::optional<size_t>)> done) {
    on_progress_thread([collective, done = std::move(done)] {
        const int count = sees_inside_libpmix() ? pmix_custom_count_arrivals(collective) : -1;
        on_loop([count, done] { done(count < 0 ? std::nullopt : std::optional<size_t>(count)); });
    });
}

void RealLibrary::learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) {
    pmix::learn_of(steps, std::move(done));
}

}  // namespace pmix_custom::pmix
