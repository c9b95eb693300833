// pmix-custom-probe: the PMIx client that `pmix-custom doctor` runs. It does what an MPI library does at start-up, and
// reports each check as it ends. After a failed one it goes on, so that no other rank is left waiting.
#include <pmix.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "base/result.h"
#include "base/text.h"
#include "clients/finding.h"
#include "job/environment.h"

namespace pmix_custom::cli {
namespace {

constexpr const char* see_log = "Run again with SLURM_PMIX_DEBUG=1, and see this node's slurmd log.";
constexpr const char* see_network = "Check the network between the nodes, or try SLURM_PMIX_TRANSPORT=relay.";

Result<> succeeded(pmix_status_t status, std::string_view call) {
    if (status == PMIX_SUCCESS) return {};
    return fail("{}: {}", call, PMIx_Error_string(status));
}

struct ValueDeleter {
    void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};
using OwnedValue = std::unique_ptr<pmix_value_t, ValueDeleter>;

pmix_info_t flag(const char* key, bool value) {
    pmix_info_t info{};
    PMIx_Info_load(&info, key, &value, PMIX_BOOL);
    return info;
}

class Probe {
public:
    Result<> init() { return succeeded(PMIx_Init(&self_, nullptr, 0), "PMIx_Init"); }

    // The agent names the endpoint at which it has seen its gate take a connection. Ours must have gone to the same.
    Result<> check_gate() const {
        const auto gated = get(PMIX_RANK_WILDCARD, gate_key, PMIX_STRING, true);
        if (!gated) return failure_of(gated);
        const std::string uri = value_of(environment_of(environ), "PMIX_SERVER_URI4");
        if (uri.ends_with(fmt::format("//{}", (*gated)->data.string))) return {};
        return fail("the gate is at {}, and libpmix at {}", (*gated)->data.string, uri);
    }

    Result<> compare_with_slurm() {
        const auto size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32, false);
        if (!size) return failure_of(size);
        size_ = (*size)->data.uint32;
        const Environment slurm = environment_of(environ);
        const std::string ours = fmt::format("rank {} of {}", self_.rank, size_);
        const std::string slurms =
            fmt::format("rank {} of {}", value_of(slurm, "SLURM_PROCID"), value_of(slurm, "SLURM_STEP_NUM_TASKS"));
        if (ours != slurms) return fail("PMIx says {}, and Slurm {}", ours, slurms);
        return {};
    }

    Result<> write_temporary_file() const {
        const auto directory = get(PMIX_RANK_WILDCARD, PMIX_TMPDIR, PMIX_STRING, false);
        if (!directory) return failure_of(directory);
        std::string path = fmt::format("{}/probe.XXXXXX", (*directory)->data.string);
        const int file = mkstemp(path.data());
        if (file < 0) return fail_errno((*directory)->data.string);
        Result<> written;
        if (write(file, "x", 1) != 1) written = fail_errno(path);
        close(file);
        unlink(path.c_str());
        return written;
    }

    // Half way round the job is another node, in Slurm's usual distribution.
    Result<> fetch_on_demand() const {
        return share("lazy", false).and_then([&] { return expect((self_.rank + size_ / 2) % size_, "lazy", false); });
    }

    Result<> collect() const {
        Result<> outcome = share("eager", true);
        for (pmix_rank_t rank = 0; outcome && rank < size_; ++rank) outcome = expect(rank, "eager", true);
        return outcome;
    }

private:
    static std::string value_for(pmix_rank_t rank, const char* key) { return fmt::format("{} of rank {}", key, rank); }

    // With `immediate`, a value that a fence has lost is not quietly fetched instead.
    Result<OwnedValue> get(pmix_rank_t rank, const char* key, pmix_data_type_t type, bool immediate) const {
        pmix_proc_t peer = self_;
        peer.rank = rank;
        const pmix_info_t option = flag(PMIX_IMMEDIATE, true);
        pmix_value_t* found = nullptr;
        const pmix_status_t status = PMIx_Get(&peer, key, immediate ? &option : nullptr, immediate ? 1 : 0, &found);
        OwnedValue value(found);
        if (status != PMIX_SUCCESS) return fail("PMIx_Get of {}: {}", key, PMIx_Error_string(status));
        if (value->type != type) return fail("{} has the wrong type", key);
        return value;
    }

    Result<> expect(pmix_rank_t rank, const char* key, bool immediate) const {
        const auto value = get(rank, key, PMIX_STRING, immediate);
        if (!value) return failure_of(value);
        if (value_for(rank, key) != (*value)->data.string) return fail("rank {}'s value arrived changed", rank);
        return {};
    }

    Result<> share(const char* key, bool collect) const {
        std::string text = value_for(self_.rank, key);
        pmix_value_t value{};
        value.type = PMIX_STRING;
        value.data.string = text.data();
        const Result<> put = succeeded(PMIx_Put(PMIX_GLOBAL, key, &value), "PMIx_Put").and_then([] {
            return succeeded(PMIx_Commit(), "PMIx_Commit");
        });
        const pmix_info_t option = flag(PMIX_COLLECT_DATA, collect);
        const Result<> fenced = succeeded(PMIx_Fence(nullptr, 0, &option, 1), "PMIx_Fence");
        return put ? fenced : put;
    }

    pmix_proc_t self_{};
    uint32_t size_ = 1;
};

bool report(const char* check, const Result<>& outcome, const std::string& success, const char* remedy) {
    send_finding(outcome ? Finding{check, Outcome::ok, success}
                         : Finding{check, Outcome::failed, outcome.error().message, remedy});
    return outcome.has_value();
}

int run_probe() {
    const std::string_view library = PMIx_Get_version();
    Probe probe;
    if (!report("init", probe.init(), std::string(trim(library.substr(0, library.find('(')))), see_log)) return 1;
    report("gate", probe.check_gate(), "libpmix is on loopback, behind the check of each client's uid", see_log);
    report("job", probe.compare_with_slurm(), "rank and size agree with Slurm", see_log);
    report("tmpdir", probe.write_temporary_file(), "writable",
           "Check TmpFS and PMIxCliTmpDirBase, and for free space.");
    report("get", probe.fetch_on_demand(), "fetched a peer's value on demand", see_network);
    report("fence", probe.collect(), "delivered every rank's value", see_network);
    report("finalize", succeeded(PMIx_Finalize(nullptr, 0), "PMIx_Finalize"), "done", see_log);
    return 0;
}

}  // namespace
}  // namespace pmix_custom::cli

int main() {
    try {
        return pmix_custom::cli::run_probe();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "pmix-custom-probe: %s\n", error.what());
        return 1;
    }
}
