// Moves frames over one stream, without ever blocking. transport/link.h states the contract.
#pragma once

#include <memory>
#include <optional>

#include "base/callbacks.h"
#include "io/framing.h"
#include "io/loop.h"
#include "io/stream.h"

namespace pmix_custom {

class Engine {
public:
    Engine(Loop& loop, std::unique_ptr<Stream> stream);
    ~Engine();

    void attach(FrameReceiver& receiver, Limits limits);
    void send(const Frame& frame, Priority priority, Callback<> done);
    void close(CloseMode mode);
    size_t queued_bytes() const { return queue_.bytes(); }

private:
    // The functions that return bool run callbacks, and return false if one has destroyed or ended the engine.
    bool receive();
    bool deliver(FrameReader::Parsed parsed);
    void flush();
    void fail_sending(Error reason);
    void end(Error reason);

    Loop& loop_;
    std::unique_ptr<Stream> stream_;  // null once the engine has ended
    FrameReceiver* receiver_ = nullptr;
    Limits limits_;
    FrameReader reader_;
    SendQueue queue_;
    std::optional<Error> error_;  // the first, which every later send gets too
    bool closing_ = false;
    Lifetime lifetime_;
};

}  // namespace pmix_custom
