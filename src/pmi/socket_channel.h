// A client's socket, dialled or inherited.
#pragma once

#include <memory>
#include <string>

#include "io/event_loop.h"
#include "pmi/channel.h"

namespace pmix_custom::pmi {

class SocketChannel final : public Channel {
public:
    SocketChannel(EventLoop& loop, Fd socket);

    void start(std::function<void(std::string_view)> heard, Action ended) override;
    bool send(std::string_view text) override;
    void hang_up() override;
    pid_t sender() const override { return sender_; }
    void watch_sender(const Action& gone) override;

private:
    void receive();
    void flush();

    EventLoop& loop_;
    Fd socket_;
    std::unique_ptr<Watch> readable_;
    std::unique_ptr<Watch> writable_;
    std::function<void(std::string_view)> heard_;
    Action ended_;
    std::string unsent_;
    pid_t sender_ = 0;
    Fd process_;
    std::unique_ptr<Watch> process_watch_;
};

}  // namespace pmix_custom::pmi
