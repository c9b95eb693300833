// Waiting for several answers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace pmix_custom {

// Runs `done` once the result, or its copies, have been called `count` times. With a count of 0 it runs at once.
inline std::function<void()> countdown(size_t count, std::function<void()> done) {
    if (count == 0) done();
    struct State {
        size_t left;
        std::function<void()> done;
    };
    return [state = std::make_shared<State>(State{count, std::move(done)})] {
        if (--state->left == 0) state->done();
    };
}

}  // namespace pmix_custom
