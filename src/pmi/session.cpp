#include "pmi/session.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "pmi/bounds.h"

namespace pmix_custom::pmi {

Result<std::string> Reply::text(int code, const Fields& fields) const {
    Command reply = start_;
    reply.fields.push_back({"rc", std::to_string(code)});
    reply.fields.insert(reply.fields.end(), fields.begin(), fields.end());
    return encode(reply);
}

void Reply::succeed(const Fields& fields) const {
    const auto encoded = text(0, fields);
    if (!encoded) return refuse(encoded.error());
    session_->answer(*encoded);
}

void Reply::refuse(const Error& reason, const Fields& fields) const {
    // MPICH's clients end a PMI-1 value at any space, and a PMI-2 value at any semicolon.
    std::string message = printable(reason.message, 200);
    std::replace(message.begin(), message.end(), is_pmi1() ? ' ' : ';', '_');
    Fields all = fields;
    all.push_back({is_pmi1() ? "msg" : "errmsg", std::move(message)});
    session_->answer(text(-1, all).value());
}

void Reply::give(const std::string* value) const {
    if (value == nullptr) return is_pmi1() ? refuse({Errc::not_found, "no such key"}) : succeed({{"found", "FALSE"}});
    Fields fields = {{"value", *value}};
    if (!is_pmi1()) fields.push_back({"found", "TRUE"});
    succeed(fields);
}

Session::Session(std::unique_ptr<Stream> stream, Handlers handlers)
    : stream_(std::move(stream)), handlers_(std::move(handlers)) {
    stream_->start([this] { receive(); }, [this] { flush(); });
}

void Session::close() {
    mute();
    stream_.reset();
    unsent_ = {};
    reader_ = {};
}

void Session::receive() {
    std::array<char, 4096> block{};
    const iovec into{block.data(), block.size()};
    const auto got = stream_->read({&into, 1});
    if (!got) {
        const bool news = !muted_;
        close();
        if (news) handlers_.closed();
        return;
    }
    for (std::string_view input(block.data(), *got); !input.empty() && !muted_;) {
        if (const auto served = serve(input); !served) fault(served.error());
    }
}

Result<> Session::serve(std::string_view& input) {
    const auto step = reader_.feed(input);
    if (!step) return failure_of(step);
    const std::optional<Command>& command = *step;
    if (!command) return {};
    const auto request = interpret(*command);
    if (!request) return failure_of(request);
    if (++open_requests_ > max_open_requests) {
        return fail(Errc::too_large, "it has over {} requests open", max_open_requests);
    }
    handlers_.request(*request, Reply(*this, request->reply));
    return {};
}

void Session::answer(std::string_view text) {
    --open_requests_;
    if (muted_) return;
    if (unsent_.size() + text.size() > max_unread_bytes)
        return fault({Errc::too_large, "it does not read its replies"});
    const bool idle = unsent_.empty();
    unsent_ += text;
    if (idle) flush();
}

void Session::flush() {
    const iovec from{unsent_.data(), unsent_.size()};
    // After an error we read on: what the client said before it went still counts.
    unsent_.erase(0, stream_->write({&from, 1}).value_or(unsent_.size()));
    stream_->want_writable(!unsent_.empty());
}

void Session::fault(const Error& reason) {
    mute();
    handlers_.fault(reason);
}

}  // namespace pmix_custom::pmi
