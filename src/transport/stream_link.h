// The link of any transport that offers a byte stream.
#pragma once

#include "io/engine.h"
#include "transport/link.h"

namespace pmix_custom {

class StreamLink final : public Link {
public:
    StreamLink(Loop& loop, std::unique_ptr<Stream> stream) : engine_(loop, std::move(stream)) {}

    void attach(FrameReceiver& receiver, Limits limits) override { engine_.attach(receiver, limits); }
    void send(const Frame& frame, Priority priority, Callback<> done) override {
        engine_.send(frame, priority, std::move(done));
    }
    void close(CloseMode mode) override { engine_.close(mode); }
    size_t queued_bytes() const override { return engine_.queued_bytes(); }

private:
    Engine engine_;
};

}  // namespace pmix_custom
