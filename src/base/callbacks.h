// Two aids for code that answers by callback.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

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

// A member that lets its owner hand out callbacks which may outlive it. Loop thread only.
// Declare it last, so that it expires before the other members are destroyed.
class Lifetime {
public:
    Lifetime() = default;
    Lifetime(const Lifetime&) = delete;
    Lifetime& operator=(const Lifetime&) = delete;

    // Wraps `action` to do nothing once the owner is gone.
    template <class Action>
    auto guard(Action action) const {
        return [alive = observe(), action = std::move(action)](auto&&... args) mutable {
            if (!alive.expired()) action(std::forward<decltype(args)>(args)...);
        };
    }

    // For code that calls out and must then learn whether it still exists.
    std::weak_ptr<const void> observe() const { return token_; }

private:
    std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace pmix_custom
