#include "quirks/pmi_clients.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "quirks/shell.h"

namespace pmix_custom::pmi_clients {
namespace {

using Words = std::span<const std::string>;

// A program that runs the rest of its arguments.
struct Wrapper {
    std::string_view names;
    std::string_view options_with_a_value = {};
    size_t operands = 0;  // before the command
};

constexpr auto wrappers = std::to_array<Wrapper>({
    {"if then elif else while until do"},
    {"exec", "-a"},
    {"command nohup setsid prlimit valgrind catchsegv"},
    {"env", "-u -C --unset --chdir"},
    {"time", "-f -o --format --output"},
    {"timeout", "-s -k --signal --kill-after", 1},
    {"nice", "-n --adjustment"},
    {"ionice", "-c -n --class --classdata"},
    {"taskset chrt", "", 1},
    {"numactl", "-i -p -P -m -N -C --interleave --preferred --membind --cpunodebind --physcpubind"},
    {"stdbuf", "-i -o -e"},
    {"strace ltrace", "-o -e -s -E -P"},
    {"perf", "-o -e -F -c --call-graph", 1},
    {"nsys", "-o -t -s -f -c --output --trace", 1},
    {"unshare", "-R -w -S -G --root --wd --setuid --setgid --map-user --map-group --propagation"},
    {"apptainer singularity", "-B -H -W -S -o --bind --home --pwd --cwd --env --env-file --overlay --mount --network",
     2},
});

std::string_view name_in(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

const Wrapper* wrapper_of(Words command) {
    const auto found =
        std::ranges::find_if(wrappers, [&](const Wrapper& one) { return is_listed(name_in(command[0]), one.names); });
    return found == wrappers.end() ? nullptr : &*found;
}

// The place of the command that `wrapper` runs.
size_t start_of_inner(Words command, const Wrapper& wrapper) {
    size_t at = 1;
    for (size_t operands = 0; at < command.size(); ++at) {
        const std::string& word = command[at];
        if (is_listed(word, wrapper.options_with_a_value)) {
            ++at;
        } else if (!word.starts_with('-') && !shell::is_assignment(word) && operands++ == wrapper.operands) {
            break;
        }
    }
    return std::min(at, command.size());
}

// Whether the command is one of the launchers whose programs need the descriptor.
bool is_such_a_launcher(Words command, uint32_t ranks) {
    const std::string_view name = name_in(command[0]);
    const Wrapper* wrapper = wrapper_of(command);
    const Words own = wrapper == nullptr ? command : command.first(start_of_inner(command, *wrapper));
    const auto has = [&](std::string_view options) {
        return std::ranges::any_of(
            own, [&](std::string_view word) { return is_listed(word.substr(0, word.find('=')), options); });
    };
    const auto has_letter_n = [](const std::string& word) {
        return word.starts_with('-') && !word.starts_with("--") && word.find('n') != std::string::npos;
    };
    if (name == "flux") return ranks > 1 && has("start broker");
    if (name == "unshare") return has("--net") || std::ranges::any_of(own, has_letter_n);
    if (name == "bwrap") return has("--unshare-net") || (has("--unshare-all") && !has("--share-net"));
    if (name == "apptainer" || name == "singularity") return has("--net -n");
    return name == "podman" && has("--preserve-fds");
}

bool starts_flux(Words command, uint32_t ranks) {
    while (const Wrapper* wrapper = command.empty() ? nullptr : wrapper_of(command))
        command = command.subspan(start_of_inner(command, *wrapper));
    return !command.empty() && name_in(command[0]) == "flux" && is_such_a_launcher(command, ranks);
}

// The names that a file imports come early in it.
std::string head_of(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return {};
    return read_head(path, std::min(static_cast<size_t>(status.st_size), size_t{1} << 20U));
}

bool names_any(std::string_view head, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return head.find(name) != std::string_view::npos; });
}

bool is_binary(std::string_view head) {
    return head.starts_with("\177ELF");
}

bool names_job_get_rank(std::string_view head) {
    return is_binary(head) && names_any(head, {"PMI2_Job_GetRank"}) && names_any(head, {"libpmi2.so"});
}

// A setuid program need not be readable. One that is no client, such as sg, may run several.
bool is_setuid_client(const std::string& path, std::string_view head) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && (status.st_mode & S_ISUID) != 0 && status.st_uid != getuid() &&
           (head.empty() || (is_binary(head) && names_any(head, {"PMI2_Init", "MPI_Init", "mpi_init"})));
}

bool is_shell(std::string_view path) {
    return is_listed(name_in(path), "sh bash dash ksh zsh csh tcsh");
}

bool is_shell_script(std::string_view head) {
    return head.starts_with("#!") && std::ranges::any_of(split(head.substr(0, head.find('\n')), "#! \t\r"), is_shell);
}

class Search {
public:
    Search(std::string search_path, uint32_t ranks) : search_path_(std::move(search_path)), ranks_(ranks) {}

    void follow(Words command) {
        if (command.empty() || needs_.descriptor || --commands_left_ < 0) return;
        needs_.descriptor = is_such_a_launcher(command, ranks_);
        if (const Wrapper* wrapper = wrapper_of(command)) {
            follow(command.subspan(start_of_inner(command, *wrapper)));
        } else if (is_shell(command[0])) {
            follow_shell(command);
        } else if (!needs_.descriptor) {
            follow_file(command);
        }
    }

    Needs needs() const { return needs_.descriptor ? Needs{true} : needs_; }

private:
    void follow_file(Words command) {
        const auto file = find_program(command[0], search_path_, ".");
        const std::string head = file ? head_of(*file) : "";
        if (is_shell_script(head)) return follow_script(head, command);
        needs_.descriptor = (ranks_ > 1 && names_job_get_rank(head)) || (file && is_setuid_client(*file, head));
        if (command.size() == 1) return;
        // A program that is not here may be in a container.
        if (!is_binary(head) || names_any(head, {"execv", "execl", "posix_spawn"})) doubt(command.subspan(1));
    }

    void follow_shell(Words command) {
        bool script_is_argument = false;
        size_t at = 1;
        for (; at < command.size() && command[at].find_first_of("-+") == 0; ++at) {
            const std::string& option = command[at];
            if (option.starts_with("--")) continue;
            if (option.find('s') != std::string::npos) return;  // the script is on standard input
            script_is_argument |= option.find('c') != std::string::npos;
            if (option.ends_with('o') || option.ends_with('O')) ++at;
        }
        if (at >= command.size()) return;
        if (script_is_argument) return follow_script(command[at], command.subspan(at + 1));
        follow_script(head_of(command[at]), command.subspan(at));
    }

    // `parameters` are $0, $1 and so on.
    void follow_script(std::string_view script, Words parameters) {
        const shell::Ending ending = shell::ending_of(script, parameters);
        for (const std::vector<std::string>& command : ending.commands) follow(command);
        // Flux counts on any line. Given the port it would run alone in silence, where the other launchers' programs
        // fail.
        for (const std::vector<std::string>& command : ending.earlier)
            needs_.descriptor |= starts_flux(command, ranks_);
        if (ending.hides_parameters) doubt(parameters);
    }

    // Only the text is looked at, since these arguments may name anything.
    void doubt(Words arguments) {
        constexpr size_t most_words = 256;
        std::vector<std::string> words;
        for (const std::string& argument : arguments) {
            for (const std::string_view word : split(argument, " \t\n\"';&")) words.emplace_back(word);
        }
        words.resize(std::min(words.size(), most_words));
        for (Words rest = words; !rest.empty() && needs_.doubtful_launcher.empty(); rest = rest.subspan(1)) {
            if (is_such_a_launcher(rest, ranks_)) needs_.doubtful_launcher = name_in(rest[0]);
        }
    }

    std::string search_path_;
    uint32_t ranks_;
    int commands_left_ = 32;  // a script may run itself
    Needs needs_;
};

}  // namespace

// Slurm keeps a SPANK option in srun's environment, with a prefix if sbatch or salloc was given it.
bool pyxis_leaves_the_network(const Environment& of_srun) {
    constexpr std::array variables = {"_SLURM_SPANK_OPTION_pyxis_container_unshare",
                                      "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_unshare",
                                      "PYXIS_CONTAINER_UNSHARE"};
    return std::ranges::any_of(variables,
                               [&](const char* name) { return is_listed("net", value_of(of_srun, name), ","); });
}

Needs needs_of(const std::vector<std::string>& command, const std::string& search_path, uint32_t ranks) {
    Search search(search_path, ranks);
    search.follow(command);
    return search.needs();
}

// libpmi2 itself has both names too, as its own.
bool imports_job_get_rank(const std::string& path) {
    return path.find("/libpmi2.so") == std::string::npos && names_job_get_rank(head_of(path));
}

}  // namespace pmix_custom::pmi_clients
