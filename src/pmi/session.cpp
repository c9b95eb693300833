#include "pmi/session.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "pmi/channel.h"

namespace pmix_custom::pmi {

Reply::Reply(Session& session, Command start)
    : session_(&session), session_lives_(session.lifetime_.observe()), start_(std::move(start)) {}

void Reply::send(std::string_view text) const {
    if (!session_lives_.expired()) session_->answer(text);
}

Result<std::string> Reply::text(int code, const Fields& fields) const {
    Command reply = start_;
    reply.fields.push_back({"rc", std::to_string(code)});
    reply.fields.insert(reply.fields.end(), fields.begin(), fields.end());
    return encode(reply);
}

void Reply::succeed(const Fields& fields) const {
    const auto encoded = text(0, fields);
    if (!encoded) return refuse(encoded.error());
    send(*encoded);
}

void Reply::refuse(const Error& reason, const Fields& fields) const {
    // MPICH's clients end a PMI-1 value at any space, and a PMI-2 value at any semicolon.
    std::string message = printable(reason.message, 200);
    std::replace(message.begin(), message.end(), is_pmi1() ? ' ' : ';', '_');
    Fields all = fields;
    all.push_back({is_pmi1() ? "msg" : "errmsg", std::move(message)});
    send(text(-1, all).value());
}

void Reply::give(const std::string* value) const {
    if (value == nullptr && is_pmi1()) return refuse({Errc::not_found, "no such key"});
    if (value == nullptr) return succeed({{"found", "FALSE"}});
    Fields fields = {{"value", *value}};
    if (!is_pmi1()) fields.push_back({"found", "TRUE"});
    succeed(fields);
}

void Reply::assign(Rank rank, uint32_t size) const {
    send(fmt::format("cmd=initack\ncmd=set size={}\ncmd=set rank={}\ncmd=set debug=0\n", size, rank));
}

Session::Session(std::unique_ptr<Channel> channel, Handlers handlers)
    : channel_(std::move(channel)), handlers_(std::move(handlers)) {
    channel_->start([this](std::string_view input) { receive(input); }, [this] { close(); });
}

void Session::close() {
    if (std::exchange(closed_, true)) return;
    mute();
    channel_->hang_up();
    handlers_.closed();
}

void Session::receive(std::string_view input) {
    while (!input.empty() && !muted_) {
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
    if (!muted_ && !channel_->send(text)) fault({Errc::too_large, "it does not read its replies"});
}

void Session::fault(const Error& reason) {
    mute();
    handlers_.fault(reason);
}

}  // namespace pmix_custom::pmi
