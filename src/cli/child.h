// Another program, run without a shell, whose output is read line by line.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/process.h"
#include "job/ids.h"

namespace pmix_custom::cli {

using Arguments = std::vector<std::string>;

inline Arguments operator+(Arguments first, const Arguments& more) {
    first.insert(first.end(), more.begin(), more.end());
    return first;
}

Environment own_environment();

class Child {
public:
    struct Line {
        std::string text;
        bool is_error = false;  // from standard error
    };

    // A program without a slash is looked for in PATH. Its input is empty, and stays open until finish().
    static Result<std::unique_ptr<Child>> start(const Arguments& command, const Environment& environment);

    // Ends a program that is still running.
    ~Child();

    // The error is `closed` after the last line, and `timed_out` at the deadline.
    Result<Line> read_line(TimePoint deadline);

    // Ends its input, drops its further output, and gives its exit code as a shell would.
    Result<int> finish(TimePoint deadline);

private:
    struct Stream {
        Fd pipe;
        std::string unread;
        size_t searched = 0;  // so much of `unread` has no newline

        std::optional<std::string> take_line();
        void fill();
    };

    Child(std::string name, ChildProcess process) : name_(std::move(name)), process_(process) {}

    std::string name_;
    ChildProcess process_;
    Fd input_;
    std::array<Stream, 2> streams_;
};

struct Output {
    int exit_code = 0;
    std::vector<std::string> lines;
    std::vector<std::string> error_lines;

    // The program's first few error lines, made printable, or else its exit code.
    std::string complaint() const;
};

// Runs a program to its end. A bad exit code is no error.
Result<Output> run(const Arguments& command, Duration timeout, const Environment& environment = own_environment());

}  // namespace pmix_custom::cli
