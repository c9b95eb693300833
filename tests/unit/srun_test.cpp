// What the coordinator reads of srun: its command line, --multi-prog files and the allocation.
#include "srun/command_line.h"
#include "srun/surroundings.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using Apps = std::vector<uint32_t>;

std::vector<Component> parsed(std::string_view line) {
    const SrunSyntax syntax{"+n:N:J:K::lv",
                            {{"ntasks", true},
                             {"mpi", true},
                             {"multi-prog", false},
                             {"label", false},
                             {"exclusive", false},
                             {"exclude", true},
                             {"exact", false},
                             {"wait", true},
                             {"wait-for-children", false},
                             {"het-group", true},
                             {"site-flag", false},
                             {"site-value", true}}};
    const auto words = split(line, " ");
    return components_of({words.begin(), words.end()}, syntax);
}

TEST(the_multi_prog_file_is_the_first_argument_that_is_not_sruns) {
    for (const char* line : {
             "--multi-prog f",
             "-n4 --multi-prog f argument",
             "--multi-prog -n 4 -N 2 f",
             "--multi-prog -lvn 4 f",
             "--multi --ntasks 4 --mpi=pmix_custom --label f",
             "--multi-prog --exclusive -K f",
             "--multi-prog --wait 5 --exclude n1 --exact f",
             "--site-flag -n 4 --multi-prog f",
             "--multi-prog --site-v --label --site-f f",
             "-J : --multi-prog -- f",
         }) {
        test::set_context(line);
        const std::vector<Component> components = parsed(line);
        CHECK(components.size() == 1 && components[0].multi_prog);
        CHECK_EQ(components[0].command.at(0), "f");
    }
    for (const char* line :
         {"", "app", "-n 4 app --multi-prog f", "-- app --multi-prog f", "-J --multi-prog f", "-n"}) {
        test::set_context(line);
        CHECK(!parsed(line).at(0).multi_prog);
    }
}

TEST(each_entry_of_a_multi_prog_file_is_an_app) {
    CHECK_EQ(MUST(parse_multi_prog("# comment\n\n0,3-4 a\r\n 1 b %t \\\n 2 more\n9 unused\n* c", 6)),
             Apps{0, 1, 2, 0, 0, 2});
    CHECK_EQ(MUST(parse_multi_prog("0-4294967295 a", 2)), Apps{0, 0});
    CHECK_EQ(ERROR_OF(parse_multi_prog("0 a\n2 b\n", 3)).message, "a rank has no program");
    CHECK_EQ(ERROR_OF(parse_multi_prog("0,\x1b a", 3)).message, "0,\\x1b is not a list of ranks");
}

TEST(apps_are_numbered_across_components) {
    const FileReader read = [](const std::string& path) -> Result<std::string> {
        if (path != "f") return fail("no such file");
        return "1 a\n* b\n";
    };
    CHECK_EQ(assign_apps(parsed("a : --multi-prog f : c"), {0, 2, 5}, 6, read), Apps{0, 0, 2, 1, 2, 3});
    CHECK_EQ(assign_apps(parsed("--het-group=0,1 a"), {0, 1}, 3, read), Apps{0, 1, 1});
    CHECK_EQ(assign_apps(parsed("--multi-prog gone : b"), {0, 2}, 3, read), Apps{0, 0, 1});
}

TEST(each_app_finds_its_command_on_either_side_of_a_multi_prog_file) {
    const auto programs = [](std::string_view line, size_t apps) {
        const std::vector<TaskCommand> commands = commands_of(parsed(line));
        std::string found;
        for (size_t app = 0; app < apps; ++app) {
            const TaskCommand* command = command_of_app(commands, app, apps);
            found += command == nullptr ? "-" : command->words.at(0);
        }
        return found;
    };
    CHECK_EQ(programs("a x : b", 2), "ab");
    CHECK_EQ(programs("--het-group=0,1 a", 2), "aa");
    CHECK_EQ(programs("--multi-prog f", 3), "---");
    CHECK_EQ(programs("a : --multi-prog f : b : c", 6), "a---bc");
}

TEST(a_long_command_keeps_its_first_words) {
    const std::string script(30000, 'x');
    CHECK(!commands_of({{false, {"sh", "-c", script}}}).at(0).is_cut);
    const TaskCommand many = commands_of({{false, std::vector<std::string>(100000, "file")}}).at(0);
    CHECK(many.is_cut && many.words.size() >= 64 && many.words.size() < 2000);
    CHECK_EQ(commands_of({{false, {"sh", "-c", script + script}}}).at(0).words.size(), 2U);
}

TEST(only_variables_that_cannot_work_get_a_warning) {
    const auto count = [](const Environment& job, const KeyValues& site = {}) {
        return variable_warnings(job, MUST(resolve_settings(site, job))).size();
    };
    for (const char* good : {"", " munge, native", "^native"})
        CHECK_EQ(count({{"PMIX_MCA_psec", good}}, {{"PMIxAuth", "munge"}}), 0);
    for (const char* bad : {"native", "^munge", "none"}) {
        CHECK_EQ(count({{"PMIX_MCA_psec", bad}}, {{"PMIxAuth", "munge"}}), 1);
        CHECK_EQ(count({{"PMIX_MCA_psec", bad}}), 0);
    }
    CHECK_EQ(count({{"SLURM_PMIX_PMI", "no"}, {"SLURM_PMIX_TRACE", "f"}, {"SLURM_PMIXP_ABORT_AGENT_PORT", "1"}}), 0);
    CHECK_EQ(count({{"SLURM_PMIX_TRANSPORTS", "ucx"}, {"PMIX_MCA_gds", "ds21"}}), 2);
}

TEST(the_universe_is_the_tasks_that_the_job_asked_for) {
    Environment job{{"SLURM_JOB_ID", "7"},
                    {"SLURM_JOB_CPUS_PER_NODE", "16(x2),8"},
                    {"SLURM_TASKS_PER_NODE", "2(x2),1"},
                    {"SLURM_CPUS_PER_TASK", "4"},
                    {"SLURM_GPUS_PER_TASK", "tesla:1,volta:2"}};
    const JobShape shape = shape_of_job({7, job, job, "8"});
    CHECK_EQ(shape.universe, 5U);
    CHECK_EQ(shape.cpus_per_task, 4U);
    CHECK_EQ(shape.gpus_per_task, 3U);
    CHECK_EQ(shape.slots_on(1), 2U);
    CHECK_EQ(shape.slots_on(2), 1U);

    // The counts are those of another job, or of an outer step.
    CHECK_EQ(shape_of_job({8, job, job, {}}).universe, 10U);
    job["SLURM_STEP_ID"] = "0";
    CHECK_EQ(shape_of_job({7, job, job, "2"}).universe, 20U);
}

TEST(a_malformed_list_of_counts_is_refused) {
    for (const char* bad : {"8(x4294967295)", "8,eight", "8(x1x2)", "8,()"}) CHECK(!parse_per_node(bad));
}

}  // namespace
}  // namespace pmix_custom
