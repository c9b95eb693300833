// Starting a thread in one of Slurm's processes.
#pragma once

#include <csignal>
#include <thread>
#include <utility>

namespace pmix_custom {

// Our threads live in Slurm's processes, whose signals are not ours to receive.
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
