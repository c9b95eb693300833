// Which commands need the PMI descriptor, and which of Open MPI's ports belong to another job.
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "quirks/open_mpi.h"
#include "quirks/pmi_clients.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

// A directory of programs. `asks` imports PMI2_Job_GetRank, so a search that opens it says so.
class Programs {
public:
    Programs() {
        CHECK(mkdtemp(directory_.data()) != nullptr);
        add("asks", "\177ELF libpmi2.so.0 PMI2_Job_GetRank");
        add("plain", "\177ELF libc.so.6 printf");
        add("runner", "\177ELF libc.so.6 execvp");
        add("passes", "#!/bin/sh\nexport A=1\nexec \"$@\"\n");
        add("shifts", "#!/bin/bash\nfile=$1\nshift\nnice \\\n  \"$@\" 2>&1 | tee log  # all of it\nexit $?\n");
        add("loops", "#!/usr/bin/env bash\nwhile [ $1 = -v ]; do shift; done\n\"$@\"\n");
        add("ignores", "#!/bin/sh\nplain \"$1\"\n");
        add("itself", "#!/bin/sh\nitself && itself\n");
    }
    Programs(const Programs&) = delete;
    Programs& operator=(const Programs&) = delete;
    ~Programs() { std::filesystem::remove_all(directory_); }

    // A + is a space within a word, and a ~ is the directory.
    pmi_clients::Needs needs(std::string_view line, uint32_t ranks = 2) const {
        test::set_context(std::string(line));
        std::vector<std::string> command;
        for (const std::string_view word : split(line, " ")) {
            std::string& text = command.emplace_back(word);
            std::ranges::replace(text, '+', ' ');
            if (const size_t at = text.find('~'); at != std::string::npos) text.replace(at, 1, directory_);
        }
        return pmi_clients::needs_of(command, directory_, ranks);
    }

private:
    void add(const std::string& name, std::string_view content) const {
        std::ofstream(directory_ + "/" + name) << content;
        CHECK(chmod((directory_ + "/" + name).c_str(), 0700) == 0);
    }

    std::string directory_ = "/tmp/pmix_custom-quirks.XXXXXX";
};

TEST(a_program_that_is_about_to_run_decides_on_the_pmi_descriptor) {
    const Programs programs;
    for (const char* line : {"asks",
                             "~/asks x",
                             "flux start",
                             "/opt/bin/flux -v broker",
                             "unshare -Urn plain",
                             "nice /usr/bin/unshare --net=x plain",
                             "bwrap --bind / / --unshare-all plain",
                             "podman run --preserve-fds=9 a",
                             "apptainer exec --net a",
                             "apptainer exec -B /a a asks",
                             "env -u A -i B=/c timeout -s KILL 5 numactl -N 0 -- asks",
                             "taskset -c 0-3 flux start",
                             "sh -ec cd+run;A=1+exec+asks+x\n#+done\n",
                             "bash -o pipefail -c true&&asks&wait+$!",
                             "sh -c exec+\"$0\" asks",
                             "sh -c exec+\"$@\" - unshare -n plain",
                             "passes passes asks",
                             "bash ~/passes flux start",
                             "shifts data asks",
                             "sh -c cd+run;timeout+9+flux+start+./work;cp+out+..",
                             "sh -c if+true;then+flux+start;fi",
                             "sh -c $HOME/bin/flux+start"}) {
        CHECK(programs.needs(line).descriptor);
    }
    CHECK(programs.needs("unshare -n plain", 1).descriptor);
    CHECK(!programs.needs("flux start", 1).descriptor && !programs.needs("asks", 1).descriptor);
}

TEST(an_argument_decides_nothing_and_is_not_opened) {
    const Programs programs;
    for (const char* line : {"plain results/flux",
                             "plain flux start",
                             "plain unshare -n",
                             "plain ~/asks",
                             "runner ~/asks",
                             "runner results/flux",
                             "absent ~/asks",
                             "env -i absent ~/asks",
                             "time -o ~/asks plain",
                             "ignores ~/asks",
                             "ignores flux start",
                             "shifts ~/asks plain",
                             "loops ~/asks",
                             "sh -c plain+'x;+asks'",
                             "sh -c plain asks",
                             "sh -c plain+>&+asks",
                             "sh -s ~/passes asks",
                             "unshare -Ur plain -n",
                             "bwrap --unshare-all --share-net plain",
                             "apptainer exec a plain --net",
                             "podman run a",
                             "flux version",
                             "sh -c echo+flux+start;flux+jobs;unshare+-n+plain;asks;plain",
                             "itself",
                             "env",
                             "sh -c",
                             "= a",
                             ""}) {
        const auto needs = programs.needs(line);
        CHECK(!needs.descriptor && needs.doubtful_launcher.empty());
    }
}

TEST(a_launcher_behind_an_unknown_wrapper_is_named_and_no_more) {
    const Programs programs;
    for (const char* line : {"runner -x flux start", "absent -c cd+a;flux+start", "loops -v flux start"}) {
        const auto needs = programs.needs(line);
        CHECK(!needs.descriptor && needs.doubtful_launcher == "flux");
    }
}

TEST(pyxis_says_when_it_will_leave_the_network) {
    CHECK(pmi_clients::pyxis_leaves_the_network({{"PYXIS_CONTAINER_UNSHARE", "ipc,net"}}));
    CHECK(!pmi_clients::pyxis_leaves_the_network({{"PYXIS_CONTAINER_UNSHARE", "ipc,uts"}}));
}

// The numbers are those that Open MPI 4.1.6 has given to steps 1.0 and 1.1, and Open MPI 5.0.11 to step 3.0.
TEST(a_port_of_open_mpi_tells_its_job) {
    for (const StepId step : {StepId{1, 0}, StepId{1, 1}, StepId{1, 70000}}) {
        CHECK(!open_mpi::is_port_of_another_job("4007870936.0:77:accept", step));
        CHECK(!open_mpi::is_port_of_another_job("3088602179.2:77:accept", step));
    }
    CHECK(!open_mpi::is_port_of_another_job("1075707905.0:77:accept", {3, 5}));
    CHECK(open_mpi::is_port_of_another_job("4007870936.0:77:accept", {2, 0}));
    CHECK(open_mpi::is_port_of_another_job("1075707905.0:77:accept", {2, 0}));
    for (const char* other : {"4007870936.0:77:connect", "service:accept", "a.b:c:accept", ""})
        CHECK(!open_mpi::is_port_of_another_job(other, {2, 0}));
}

}  // namespace
}  // namespace pmix_custom
