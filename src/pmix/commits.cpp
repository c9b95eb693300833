#include "pmix/commits.h"

#include <array>
#include <cstdlib>

#include "base/text.h"

namespace pmix_custom::pmix {
namespace {

void answer(Rank rank, const Result<Bytes>& data) {
    const auto waiting = bridge().data_waiters.extract(rank);
    if (waiting.empty()) return;
    for (const Callback<Bytes>& reply : waiting.mapped()) reply(data);
}

using Digests = std::map<std::string, size_t>;

Digests digests_of(const pmix_value_t& all) {
    if (all.type != PMIX_DATA_ARRAY || all.data.darray->type != PMIX_INFO) return {};
    Digests digests;
    for (const pmix_info_t& item : InfoView(static_cast<pmix_info_t*>(all.data.darray->array), all.data.darray->size)) {
        if (key_of(item).starts_with("pmix")) continue;
        digests.emplace(key_of(item),
                        std::hash<std::string_view>()(InfoList().add(item).pack().value_or(Bytes()).view()));
    }
    return digests;
}

// The keys that the standard reserves are left out.
void look_at_values(Rank rank, pmix_scope_t scope, std::function<void(Digests)> done) {
    struct Look {
        pmix_proc_t proc;
        InfoList directives;
        std::function<void(Digests)> done;
    };
    const auto found = [](pmix_status_t status, pmix_value_t* all, void* context) {
        const std::shared_ptr<Look> look(static_cast<Look*>(context));
        upcall([&] {
            Digests digests = status == PMIX_SUCCESS && all != nullptr ? digests_of(*all) : Digests();
            return on_loop([look, digests = std::move(digests)] { look->done(digests); });
        });
    };
    auto* look = new Look{proc_of({own_step().id, rank}), {}, std::move(done)};
    InfoList& directives = look->directives.add(PMIX_DATA_SCOPE, &scope, PMIX_SCOPE);
    const pmix_status_t status = PMIx_Get_nb(&look->proc, nullptr, directives.data(), directives.size(), found, look);
    if (status != PMIX_SUCCESS) found(status, nullptr, look);
}

}  // namespace

// libpmix would wait for ever for a rank that has gone without a commit. If it has the data, it has said so by the time
// its thread gets to this.
void give_up_if_gone(Rank rank) {
    const RankState* state = node().local_ranks.find(rank);
    if (!bridge().data_waiters.contains(rank) || !state->finished()) return;
    on_progress_thread([rank] {
        on_loop([rank] {
            const Errc code = node().local_ranks.find(rank)->gone() ? Errc::left : Errc::not_found;
            answer(rank, fail(code, "rank {} has finished without a commit", rank));
        });
    });
}

void when_committed(Rank rank, Callback<Bytes> done) {
    const RankState* state = node().local_ranks.find(rank);
    std::vector<Callback<Bytes>>& waiting = bridge().data_waiters[rank];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;

    const auto committed = [](pmix_status_t status, char* data, size_t size, void* context) {
        upcall([&] {
            Result<Bytes> copy = Bytes(std::string(data, data == nullptr ? 0 : size));
            if (status != PMIX_SUCCESS) copy = fail(Errc::not_found, "it has put nothing");
            return on_loop([of = static_cast<const RankState*>(context)->rank, copy] { answer(of, copy); });
        });
    };
    const pmix_proc_t proc = proc_of({own_step().id, rank});
    const auto asked = check(PMIx_server_dmodex_request(&proc, committed, const_cast<RankState*>(state)), "get");
    if (!asked) return answer(rank, failure_of(asked));
    give_up_if_gone(rank);
}

// A key is in the data as libpmix packs any text: its length, its letters and a null.
bool holds_key(const Bytes& data, const std::string& key) {
    pmix_data_buffer_t buffer{};
    const char* text = key.c_str();
    const pmix_status_t status = PMIx_Data_pack(nullptr, &buffer, static_cast<void*>(&text), 1, PMIX_STRING);
    const std::unique_ptr<char, decltype(&std::free)> owner(buffer.base_ptr, std::free);
    if (status != PMIX_SUCCESS) return false;
    const std::string_view packed(buffer.base_ptr, buffer.bytes_used);
    return data.view().find(packed.substr(packed.size() - key.size() - 2)) != std::string_view::npos;
}

void list_keys(Rank rank, std::function<void(std::vector<std::string>)> done) {
    look_at_values(rank, PMIX_REMOTE, [done = std::move(done)](const Digests& digests) {
        std::vector<std::string> keys;
        for (const auto& [key, digest] : digests) keys.push_back(key);
        done(std::move(keys));
    });
}

void digest_values(Rank rank, std::function<void(Digests)> done) {
    look_at_values(rank, PMIX_GLOBAL, std::move(done));
}

bool is_open_mpi_key(std::string_view key) {
    constexpr auto frameworks = std::to_array<std::string_view>({"btl.", "pml.", "mtl.", "OMPI_ARCH"});
    return starts_with_any(key, frameworks);
}

}  // namespace pmix_custom::pmix
