#include "io/engine.h"

#include <algorithm>
#include <array>

namespace pmix_custom {
namespace {

// Bounds on the work of one wake-up, so that a busy peer can't starve the others.
constexpr int max_calls_per_turn = 16;
constexpr size_t max_vectors_per_write = 64;

// Small frames arrive many to a read, by way of the stack.
constexpr size_t read_ahead_bytes = size_t{16} << 10U;

void complete(const SendQueue::Completions& completions, const Result<>& status) {
    for (const Callback<>& done : completions) done(status);
}

size_t total_bytes(std::span<const iovec> vectors) {
    size_t total = 0;
    for (const iovec& vector : vectors) total += vector.iov_len;
    return total;
}

}  // namespace

Engine::Engine(Loop& loop, std::unique_ptr<Stream> stream) : loop_(loop), stream_(std::move(stream)) {}

Engine::~Engine() {
    if (stream_ && !queue_.empty()) stream_->abort();
    stream_.reset();
    if (!error_) error_ = Error{Errc::failed, "the link was dropped"};
    complete(queue_.clear(), Failure(*error_));
}

void Engine::attach(FrameReceiver& receiver, Limits limits) {
    const bool first = receiver_ == nullptr;
    receiver_ = &receiver;
    limits_ = limits;
    reader_.set_max_payload(limits.max_payload_bytes);
    if (first && stream_) stream_->start([this] { receive(); }, [this] { flush(); });
}

void Engine::send(const Frame& frame, Priority priority, Callback<> done) {
    if (const auto sendable = check_sendable(frame, priority, error_, closing_); !sendable) {
        if (done) done(sendable);
        return;
    }

    const bool was_idle = queue_.empty();
    queue_.push(frame, priority, std::move(done));
    if (queue_.bytes() > limits_.max_queued_bytes) {
        // Dropping just this frame would leave a hole in an ordered stream.
        fail_sending({Errc::too_large, fmt::format("over {} bytes are waiting to be sent", limits_.max_queued_bytes)});
    } else if (was_idle) {
        flush();
    }
}

void Engine::close(CloseMode mode) {
    if (mode == CloseMode::soft) {
        if (!std::exchange(closing_, true) && queue_.empty() && !error_) stream_->finish();
        return;
    }
    receiver_ = nullptr;
    if (!stream_) return;
    stream_->abort();
    end({Errc::failed, "the link was reset"});
}

void Engine::flush() {
    SendQueue::Completions sent;
    std::array<iovec, max_vectors_per_write> storage;  // NOLINT(*-member-init): gather() fills what it returns
    for (int call = 0; call < max_calls_per_turn && !queue_.empty(); ++call) {
        const auto vectors = queue_.gather(storage);
        const Result<size_t> written = stream_->write(vectors);
        if (!written) {
            fail_sending(written.error());
            return complete(sent, {});
        }
        queue_.consume(*written, sent);
        if (*written < total_bytes(vectors)) break;
    }
    stream_->want_writable(!queue_.empty());
    if (closing_ && queue_.empty()) stream_->finish();
    complete(sent, {});
}

// The failure is reported from the loop. So send() runs no completion but its own, and the receiver first gets the
// frames that the peer has already sent.
void Engine::fail_sending(Error reason) {
    error_ = std::move(reason);
    stream_->want_writable(false);
    loop_.defer(lifetime_.guard([this] {
        if (stream_ && receive()) end(*error_);
    }));
}

bool Engine::receive() {
    std::array<char, read_ahead_bytes> ahead;  // NOLINT(*-member-init): only what read() fills is used
    for (int call = 0; call < max_calls_per_turn; ++call) {
        const std::span<char> window = reader_.window();
        // Within a large payload we read ahead only the next header, so that every chunk lands in its final buffer.
        const size_t ahead_size = window.size() > ahead.size() ? ChunkHeader::encoded_bytes : ahead.size();
        const std::array<iovec, 2> vectors = {{{window.data(), window.size()}, {ahead.data(), ahead_size}}};
        const Result<size_t> got = stream_->read(vectors);
        if (!got) {
            const bool cut_short = got.error().code == Errc::closed && !reader_.between_frames();
            end(cut_short ? Error{Errc::failed, "the connection was closed in the middle of a frame"} : got.error());
            return false;
        }
        if (*got == 0) break;

        const size_t in_place = std::min(*got, window.size());
        if (!deliver(reader_.advance(in_place))) return false;
        for (std::string_view rest(ahead.data(), *got - in_place); !rest.empty();) {
            if (!deliver(reader_.feed(rest))) return false;
        }
        // A short read has emptied the stream. Another read is worth making only if the link is about to end.
        if (*got < total_bytes(vectors) && !error_) break;
    }
    return true;
}

bool Engine::deliver(FrameReader::Parsed parsed) {
    if (!parsed) {
        end(parsed.error());
        return false;
    }
    if (!*parsed) return true;
    const auto alive = lifetime_.observe();
    receiver_->on_frame(std::move(**parsed));
    return !alive.expired() && stream_;
}

void Engine::end(Error reason) {
    if (!error_) error_ = std::move(reason);
    if (error_->code != Errc::closed || !queue_.empty()) stream_->abort();
    stream_.reset();

    const Error first = *error_;
    const auto alive = lifetime_.observe();
    complete(queue_.clear(), Failure(first));
    if (!alive.expired() && receiver_ != nullptr) receiver_->on_closed(first);
}

}  // namespace pmix_custom
