// Hooks that we can't answer yet. They are told every so often that we are alive, since they give up on silence.
#pragma once

#include <poll.h>

#include <vector>

#include "agent/root/hook.h"
#include "io/loop.h"
#include "launch/datagram.h"
#include "protocol/timing.h"

namespace pmix_custom {

class WaitingHooks {
public:
    explicit WaitingHooks(Loop& loop) : timer_(loop.timer([this] { reassure(); })) {}

    void add(Hook hook) {
        hooks_.push_back(std::move(hook));
        if (!timer_->running()) timer_->start(timing::reassure_hooks);
    }
    size_t size() const { return hooks_.size(); }
    std::vector<Hook> take() {
        timer_->cancel();
        return std::exchange(hooks_, {});
    }

private:
    // A hook that is stopped reads nothing, and its socket must keep room for the reply.
    void reassure() {
        for (const Hook& hook : hooks_) {
            if (launch::await(hook.socket.get(), POLLOUT, {}))
                static_cast<void>(
                    launch::send_datagram(hook.socket.get(), Bytes(std::string(launch::still_waiting)), {}, {}));
        }
        timer_->start(timing::reassure_hooks);
    }

    std::vector<Hook> hooks_;
    std::unique_ptr<Timer> timer_;
};

}  // namespace pmix_custom
