// pmix-custom: checks an installation, shows what a step is waiting for, and times wire-up. See pmix-custom(1).
#include <CLI/CLI.hpp>
#include <csignal>

#include "base/text.h"
#include "cli/held_nodes.h"
#include "cli/output.h"

namespace pmix_custom::cli {
namespace {

constexpr int exit_usage = 2;
constexpr uint32_t max_timeout_seconds = 86400;

constexpr const char* srun_footer = "Other options go to srun, such as -N4, --partition=NAME or --nodelist=HOSTS.";

void complain(const std::string& message) {
    fmt::print(stderr, "pmix-custom: {}\n", message);
}

int finish(const std::string& output, bool succeeded) {
    if (std::fputs(output.c_str(), stdout) != EOF && std::fflush(stdout) == 0) return succeeded ? 0 : 1;
    complain(errno_text("standard output"));
    return 1;
}

class CommandLine {
public:
    CommandLine() {
        app_.set_version_flag("-V,--version", "pmix-custom " PACKAGE_VERSION " (for Slurm " BUILT_FOR_SLURM ")");
        app_.require_subcommand(0, 1);
        app_.footer("Exit codes: 0 success, 1 a check or the command failed, 2 bad usage. See pmix-custom(1).");
        add_doctor();
        add_status();
        add_bench();
        add_node_commands();
    }

    int run(Arguments arguments) {
        // What follows "--" is srun's, whatever it looks like.
        const auto dashes = std::ranges::find(arguments, "--");
        if (dashes != arguments.end()) for_srun_.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
        std::ranges::reverse(arguments);
        try {
            app_.parse(arguments);
            if (!action_) throw CLI::RequiredError("A command (doctor, status or bench)");
        } catch (const CLI::Success& request) {
            return app_.exit(request);
        } catch (const CLI::ParseError& error) {
            complain(printable(error.what()) + ". Try --help.");
            return exit_usage;
        }
        return action_();
    }

private:
    CLI::App* add_command(const std::string& name, const std::string& description) {
        CLI::App* command = app_.add_subcommand(name, description);
        command->add_flag("--json", json_, "Print the result as JSON");
        return command;
    }

    int fail_with(const Error& error) const {
        complain(error.message);
        return finish(json_ ? as_json(error) : "", false);
    }

    static void add_number(CLI::App* command, const std::string& name, uint32_t& value, uint32_t most,
                           const std::string& description) {
        command->add_option(name, value, fmt::format("{} (default {})", description, value))
            ->check(CLI::Range(uint32_t{1}, most).description(""))
            ->type_name("N");
    }

    Arguments srun_options(const CLI::App* command) const {
        Arguments options = command->remaining() + for_srun_;
        if (!options.empty() && !options.front().starts_with('-')) {
            throw CLI::ValidationError(options.front() + " is not an option of srun");
        }
        if (std::ranges::find(options, ":") != options.end()) {
            throw CLI::ValidationError("Heterogeneous steps are not supported here: take one component at a time");
        }
        return options;
    }

    StepSelection selection() const {
        auto parsed = StepSelection::parse(operand_);
        if (!parsed || !for_srun_.empty()) {
            throw CLI::ValidationError("'" + operand_ + "' is not JOB or JOB.STEP, as squeue prints them");
        }
        parsed->with_stacks = stacks_;
        return *parsed;
    }

    void add_doctor() {
        CLI::App* command = add_command("doctor", "Check the installation, and run a real step on two nodes");
        add_number(command, "--timeout", doctor_.timeout_seconds, max_timeout_seconds, "Seconds to wait for a node");
        command->add_flag("--local", doctor_.is_local, "Check only this node, at once and with no job");
        command->allow_extras()->footer(srun_footer)->callback([this, command] {
            doctor_.srun = srun_options(command);
            if (doctor_.is_local && !doctor_.srun.empty())
                throw CLI::ValidationError("--local takes no option of srun");
            action_ = [this] {
                const Checkup checkup = run_doctor(doctor_);
                return finish(json_ ? as_json(checkup) : as_text(checkup), checkup.count(Outcome::failed) == 0);
            };
        });
    }

    void add_status() {
        CLI::App* command = add_command("status", "Show a running step's ranks, open waits, links and stacks");
        command->add_flag("--all", in_full_, "List every link, stack and frame, however many there are");
        CLI::Option* step =
            command
                ->add_option(
                    "step", operand_,
                    "A step, or all steps of a job; without it, list the steps, and show the job if there is only one")
                ->type_name("JOB[.STEP]");
        command->add_flag("--stacks", stacks_, "Show where every rank is");
        command->callback([this, step] {
            if (step->empty()) {
                action_ = [this] { return show_own_steps(); };
                return;
            }
            action_ = [this, selected = selection()] {
                const JobStatus status = find_status(selected);
                const int code = finish(json_ ? as_json(status) : as_text(status, in_full_), status.errors.empty());
                for (const std::string& error : status.errors) complain(error);
                return code;
            };
        });
    }

    // A mere list never fails for what is wrong with one of its steps.
    int show_own_steps() const {
        const auto steps = list_steps();
        if (!steps) return fail_with(steps.error());
        auto selected = StepSelection::only_job_of(*steps);
        JobStatus status;
        if (selected) {
            selected->with_stacks = stacks_;
            status = find_status(*selected);
        } else if (stacks_) {
            complain(fmt::format("--stacks needs JOB[.STEP], since {}. Try --help.",
                                 steps->empty() ? "no step is running" : "several jobs are running"));
            return exit_usage;
        }
        if (!stacks_) status.errors.clear();
        const std::string details = status.steps.empty() ? "" : "\n" + as_text(status, in_full_);
        const int code = finish(json_ ? as_json(*steps, status) : as_text(*steps) + details, status.errors.empty());
        for (const std::string& error : status.errors) complain(error);
        return code;
    }

    void add_bench() {
        CLI::App* command = add_command("bench", "Time wire-up, against Slurm's own PMIx plugin if that is installed");
        add_number(command, "--runs", bench_.runs, 1000, "Runs of each plugin, after a warm-up");
        add_number(command, "--bytes", bench_.bytes_per_rank, 16U << 20U, "Bytes that each rank publishes");
        add_number(command, "--timeout", bench_.timeout_seconds, max_timeout_seconds, "Seconds to wait for a step");
        command->allow_extras()->footer(srun_footer)->callback([this, command] {
            bench_.srun = srun_options(command);
            action_ = [this] {
                const auto result = run_bench(bench_);
                if (!result) return fail_with(result.error());
                return finish(json_ ? as_json(*result) : as_text(*result), true);
            };
        });
    }

    // The tool runs these on the nodes. Without a group, they are not listed.
    void add_node_commands() {
        CLI::App* hold = app_.add_subcommand("hold")->group("")->callback([this] {
            action_ = [this] {
                hold_this_node(operand_);
                return 0;
            };
        });
        hold->add_option("plugin-path", operand_)->required();
        CLI::App* relay = app_.add_subcommand("relay-status")->group("")->callback([this] {
            action_ = [selected = selection()] {
                relay_status(selected);
                return finish("", true);
            };
        });
        relay->add_option("step", operand_)->required();
        relay->add_flag("--stacks", stacks_);
    }

    CLI::App app_{"The companion of srun --mpi=pmix_custom.", "pmix-custom"};
    std::function<int()> action_;
    Arguments for_srun_;
    std::string operand_;
    DoctorOptions doctor_;
    BenchOptions bench_;
    bool json_ = false;
    bool in_full_ = false;
    bool stacks_ = false;
};

}  // namespace
}  // namespace pmix_custom::cli

int main(int argc, char** argv) {
    // If our parent ignored it, we would never learn an exit code.
    std::signal(SIGCHLD, SIG_DFL);
    try {
        return pmix_custom::cli::CommandLine().run({argv + std::min(argc, 1), argv + argc});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "pmix-custom: %s\n", error.what());
        return 1;
    }
}
