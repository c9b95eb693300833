// One client's connection: reads its requests, and writes the replies.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/callbacks.h"
#include "pmi/channel.h"
#include "pmi/request.h"

namespace pmix_custom::pmi {

class Session;

// The way to answer one request, once. If the client has gone meanwhile, nothing happens.
class Reply {
public:
    Reply(Session& session, Command start);

    bool is_pmi1() const { return start_.protocol == Protocol::pmi1; }

    void succeed(const Fields& fields = {}) const;
    void refuse(const Error& reason, const Fields& fields = {}) const;

    // The answer to any kind of get. `value` is null if there is none.
    void give(const std::string* value) const;

    // The answer to a client that has dialled.
    void assign(Rank rank, uint32_t size) const;

private:
    Result<std::string> text(int code, const Fields& fields) const;
    void send(std::string_view text) const;

    Session* session_;
    std::weak_ptr<const void> session_lives_;
    Command start_;
};

class Session {
public:
    struct Handlers {
        std::function<void(const Request&, const Reply&)> request;
        std::function<void(const Error&)> fault;  // the client has broken the protocol, and has been muted
        Action closed;                            // by either side
    };

    Session(std::unique_ptr<Channel> channel, Handlers handlers);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    // Of the request being served; see Channel.
    pid_t sender() const { return channel_->sender(); }
    void watch_sender(const Action& gone) { channel_->watch_sender(gone); }

    // Ignores the client from now on, but leaves it waiting.
    void mute() { muted_ = true; }
    void close();

private:
    friend class Reply;

    void receive(std::string_view input);
    Result<> serve(std::string_view& input);
    void answer(std::string_view text);
    void fault(const Error& reason);

    std::unique_ptr<Channel> channel_;
    Handlers handlers_;
    CommandReader reader_;
    size_t open_requests_ = 0;
    bool muted_ = false;
    bool closed_ = false;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::pmi
