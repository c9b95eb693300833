// Starting programs and threads.
#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace pmix_custom {

// A null-terminated array of C strings, as exec wants.
class CStrings {
public:
    explicit CStrings(std::vector<std::string> strings) : strings_(std::move(strings)) {
        for (std::string& text : strings_) pointers_.push_back(text.data());
        pointers_.push_back(nullptr);
    }
    CStrings(const CStrings&) = delete;
    CStrings& operator=(const CStrings&) = delete;

    char* const* get() const { return pointers_.data(); }

private:
    std::vector<std::string> strings_;
    std::vector<char*> pointers_;
};

// The strings of such an array, which may be null.
std::vector<std::string> strings_of(const char* const* array);

// Looks for the program in each directory of `search_path`, unless its name has a slash, and then in `directory`.
// Relative paths start there too.
std::optional<std::string> find_program(const std::string& name, const std::string& search_path,
                                        const std::string& directory);

struct ProcessOptions {
    std::string program;
    std::vector<std::string> arguments;    // with argv[0]
    std::vector<std::string> environment;  // NAME=VALUE
    std::vector<int> descriptors;          // its 0, 1, 2...; -1 for /dev/null
};

// A child of ours. Destroying the object leaves the process running.
class ChildProcess {
public:
    explicit ChildProcess(pid_t pid) : pid_(pid) {}

    pid_t pid() const { return pid_; }
    // Does nothing once the child has been reaped, since its pid may be another's by then.
    void signal(int number) const;
    // Reaps the child and returns its wait status, or nothing if it is still running after `timeout`.
    std::optional<int> wait(Duration timeout = no_deadline);

private:
    pid_t pid_;
    std::optional<int> wait_status_;
};

// Starts a program with default signal handling, without a shell. Other threads may be running.
Result<ChildProcess> start_process(const ProcessOptions& options);

// Starts a thread that blocks every signal, since the signals of Slurm's processes are not ours to receive.
template <class Body>
std::thread thread_without_signals(Body body) {
    struct Blocked {
        Blocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
        sigset_t before{};
    };
    const Blocked while_it_starts;
    return std::thread(std::move(body));
}

}  // namespace pmix_custom
