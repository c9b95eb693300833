// Whatever srun's command line and a --multi-prog file hold, each rank gets an app, and no app's number is skipped.
#include <set>

#include "base/text.h"
#include "fuzz.h"
#include "srun/command_line.h"
#include "srun/surroundings.h"

namespace pmix_custom {
namespace {

constexpr uint32_t rank_count = 12;

void check_apps(const std::vector<uint32_t>& apps) {
    REQUIRE(apps.size() == rank_count);
    const std::set<uint32_t> used(apps.begin(), apps.end());
    REQUIRE(*used.rbegin() == used.size() - 1);
}

}  // namespace

FUZZ(fuzz_srun) {
    const Environment job{{"SLURM_JOB_CPUS_PER_NODE", std::string(input)}};
    REQUIRE(shape_of_job({1, {}, job, std::string(input)}).universe <= INT32_MAX);
    if (const auto apps = parse_multi_prog(input, rank_count)) check_apps(*apps);

    const auto words = split(fuzz::take(input, input.find('\n')), " ");
    const SrunSyntax syntax{"+n:K::l", {{"multi-prog", false}, {"mpi", true}, {"ntasks", true}}};
    check_apps(assign_apps(components_of({words.begin(), words.end()}, syntax), {0, 1, 7}, rank_count,
                           [&](const std::string& /*path*/) { return std::string(input); }));
}

}  // namespace pmix_custom
