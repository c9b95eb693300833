// The client sends `warm_up + count` messages of `bytes`, and times the last `count`. In a ping-pong the server
// returns each one. In a stream it answers only the last of the warm-up and the last of all, with one byte.
#pragma once

#include <stdexcept>
#include <string>

#include "base/files.h"
#include "base/result.h"
#include "base/time.h"

namespace pmix_custom::p2p {

struct Trial {
    std::string transport;
    std::string module_directory;
    bool ping_pong = false;
    bool busy_polling = false;
    size_t bytes = 0;
    size_t warm_up = 0;
    size_t count = 0;

    bool answers(size_t received) const { return ping_pong || received == warm_up || received == warm_up + count; }
    size_t answer_bytes() const { return ping_pong ? bytes : 1; }
};

// A server tells its client where it is, through a pipe.
void announce(Fd pipe, const std::string& address);

void serve_socket(const Trial& trial, Fd pipe);
Duration time_socket(const Trial& trial, const std::string& address);

void serve_link(const Trial& trial, Fd pipe);
Duration time_link(const Trial& trial, const std::string& address);

template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace pmix_custom::p2p
