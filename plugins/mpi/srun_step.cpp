#include "srun_step.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "base/wire.h"
#include "job/environment.h"
#include "site_config.h"
#include "slurm_support.h"
#include "srun/command_line.h"
#include "srun/surroundings.h"

namespace pmix_custom {
namespace {

constexpr size_t max_file_bytes = size_t{64} << 20U;

std::mutex steps_mutex;

// Never destroyed: srun may exit while a coordinator's thread runs.
std::map<StepId, std::unique_ptr<SrunStep>>& steps() {
    static auto* const all = new std::map<StepId, std::unique_ptr<SrunStep>>;
    return *all;
}

Result<Layout> layout_of(const slurm_step_layout_t& slurms) {
    std::vector<std::string> names = slurm::expand_hostlist(slurms.node_list);
    if (names.size() != slurms.node_cnt) return fail("Slurm names {} nodes of {}", names.size(), slurms.node_cnt);
    std::vector<NodeId> node_of_rank(slurms.task_cnt, UINT32_MAX);
    for (NodeId node = 0; node < slurms.node_cnt; ++node) {
        for (uint16_t i = 0; i < slurms.tasks[node]; ++i) node_of_rank.at(slurms.tids[node][i]) = node;
    }
    return Layout::make(std::move(names), std::move(node_of_rank));
}

bool cluster_binds_cpus() {
    const char* plugins = slurm::slurm_conf.task_plugin;
    return plugins != nullptr && std::string_view(plugins) != "task/none";
}

std::string own_link(const std::string& name) {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/" + name, ignored);
}

SrunContext context_of_srun(uint32_t job, const Environment& environment, const std::optional<SpawnOrder>& order) {
    SrunContext srun{own_link("exe"), own_link("cwd"), environment, cluster_binds_cpus()};
    srun.shape =
        order ? order->shape
              : shape_of_job({job, environment_of_process(getpid()), environment, slurm::srun_option("cpus-per-task")});
    for (const char* option : inherited_options) {
        if (const auto value = slurm::srun_option(option)) srun.options.emplace(option, *value);
    }
    return srun;
}

}  // namespace

Result<SrunStep*> SrunStep::enter(const slurm::StepInfo& info, char*** environment) {
    // With --async the caller is a step manager: root, long-lived, and never told that the step is over.
    if (slurm::in_slurmstepd()) return fail(Errc::unsupported, "{}", async_refusal);
    const bool has_leader = info.het_job_id != 0 && info.het_job_id != NO_VAL;
    const StepId id{has_leader ? info.het_job_id : info.step_id.job_id, info.step_id.step_id};

    const std::lock_guard steps_lock(steps_mutex);
    auto& step = steps()[id];
    if (!step) step.reset(new SrunStep(id));
    {
        const std::lock_guard lock(step->mutex_);
        step->launched_.push_back(info.step_id);
        step->offsets_.insert(info.het_job_task_offset == NO_VAL ? 0 : info.het_job_task_offset);
    }
    if (!step->coordinator_) {
        if (auto started = step->start(info); !started) {
            // After an error srun would wait out KillWait, for tasks that it never launched.
            slurm::tell_user(started.error().message + ".");
            signal_components(step->launched(), SIGKILL);
            end_srun(step->commands_.back().command, 1);
        }
    }
    slurm::slurm_env_array_overwrite(environment, Ticket::variable, step->coordinator_->ticket().c_str());
    ++step->running_components_;
    return step.get();
}

Result<> SrunStep::start(const slurm::StepInfo& info) {
    // srun's log is the user's standard error, where a port scanner's visit is no news.
    const auto quietly = [](log::Level level, std::string_view line) {
        slurm::write_to_log(level == log::Level::info ? log::Level::verbose : level, line);
    };
    log::direct_to(quietly, slurm::log_level());
    auto layout = layout_of(*info.step_layout);
    if (!layout) return failure_of(layout);
    const Environment environment = environment_of(environ);
    std::optional<SpawnOrder> order;
    if (environment.contains(SpawnOrder::variable)) {
        auto given = wire::from_text<SpawnOrder>(environment.at(SpawnOrder::variable));
        if (!given) return fail("{} is not from this release. Start the job again", SpawnOrder::variable);
        order = std::move(*given);
    }
    const uint32_t ranks = layout->size();
    const bool heterogeneous = info.het_job_task_offset != NO_VAL;
    if (!heterogeneous) {
        layout = Layout::make(layout->node_names(), layout->node_of_each_rank(),
                              order ? order->app_of_each_rank() : app_of_each_rank(ranks));
    }
    if (!layout) return failure_of(layout);
    if (auto enough = ensure_descriptors(layout->node_count()); !enough) return failure_of(enough);

    // The nodes are the judges of the settings: their mpi.conf is the one in force.
    auto settings = resolve_settings(site_config::read_file(), environment);
    if (!settings) settings = resolve_settings({}, {});

    if (!order) {
        for (const std::string& warning : variable_warnings(environment, settings.value())) slurm::tell_user(warning);
    }

    CoordinatorThread::Options options{{id_,
                                        crypto::random_secret(),
                                        std::move(*layout),
                                        settings.value(),
                                        ending_rules(ranks, order.has_value()),
                                        {}},
                                       slurm::srun_port_range(),
                                       order ? std::vector<TaskCommand>() : commands_of(commands_),
                                       context_of_srun(id_.job, environment, order),
                                       std::move(order)};
    if (heterogeneous) options.plan.app_of_each_rank = [this, ranks] { return app_of_each_rank(ranks); };
    const auto make_srun = [this](EventLoop& loop) {
        return std::make_unique<RealSrun>(loop, id_, commands_.back().command, [this] { return launched(); });
    };
    auto coordinator = CoordinatorThread::start(make_srun, std::move(options));
    if (!coordinator) return failure_of(coordinator);
    coordinator_ = std::move(*coordinator);
    return {};
}

std::vector<slurm_step_id_t> SrunStep::launched() {
    const std::lock_guard lock(mutex_);
    return launched_;
}

std::vector<uint32_t> SrunStep::app_of_each_rank(uint32_t ranks) {
    const std::lock_guard lock(mutex_);
    return assign_apps(commands_, {offsets_.begin(), offsets_.end()}, ranks,
                       [](const std::string& path) { return read_file(path, max_file_bytes); });
}

int SrunStep::leave(SrunStep* step) {
    std::unique_ptr<SrunStep> last;
    {
        const std::lock_guard steps_lock(steps_mutex);
        if (--step->running_components_ > 0) return 0;
        last = std::move(steps().extract(step->id_).mapped());
    }
    const ExitCode exit = last->coordinator_->finish();
    enforce_at_exit(exit);
    return exit.code;
}

}  // namespace pmix_custom
