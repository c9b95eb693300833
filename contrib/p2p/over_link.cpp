// The same trial through a Link, in the agent's loop. Each frame that arrives gets a buffer of its own, as there.
#include "transport/module.h"
#include "transport/tcp/tcp_transport.h"
#include "trial.h"

namespace pmix_custom::p2p {
namespace {

class Side : public FrameReceiver {
public:
    explicit Side(const Trial& trial)
        : trial_(trial),
          payload_(std::string(trial.bytes, 'x')),
          settings_(must(resolve_settings({{"PMIxTransport", trial.transport}}, {}))),
          loop_(must(EventLoop::create())) {
        keep_freed_buffers();
        settings_.ucx_transports = "tcp";
        loop_->set_busy_polling(trial.busy_polling);
        const TransportRequest request{*loop_, settings_, 2, {"127.0.0.1"}};
        if (settings_.transport != TransportKind::tcp) {
            transport_ = must(open_transport_module(trial.module_directory, request));
            return;
        }
        auto tcp = std::make_unique<TcpTransport>(*loop_, settings_.silence_limit);
        must(tcp->listen({}, request.node_count, request.hosts));
        transport_ = std::move(tcp);
    }

    void on_closed(const Error& reason) override {
        if (reason.code != Errc::closed) throw std::runtime_error(reason.message);
        loop_->stop();
    }

protected:
    void adopt(std::unique_ptr<Link> link) {
        link_ = std::move(link);
        link_->attach(*this, Limits::for_payloads_of(static_cast<uint32_t>(trial_.bytes)));
    }

    const Trial& trial_;
    Bytes payload_;
    Settings settings_;
    std::unique_ptr<EventLoop> loop_;
    std::unique_ptr<Transport> transport_;
    std::unique_ptr<Link> link_;
};

class Server final : public Side {
public:
    using Side::Side;

    void run(Fd pipe) {
        answer_.payload = payload_.slice(0, trial_.answer_bytes());
        transport_->on_accept([this](std::unique_ptr<Link> link) { adopt(std::move(link)); });
        announce(std::move(pipe), transport_->addresses().front());
        must(loop_->run());
    }

    void on_frame(Frame frame) override {
        if (frame.payload.size() != trial_.bytes) throw std::runtime_error("a frame has the wrong size");
        if (trial_.answers(++received_)) link_->send(answer_, Priority::normal, {});
    }

private:
    Frame answer_;
    size_t received_ = 0;
};

class Client final : public Side {
public:
    using Side::Side;

    Duration run(const Address& address) {
        message_.payload = payload_;
        adopt(must(transport_->dial(address)));
        send_until(trial_.ping_pong ? 1 : trial_.warm_up);
        must(loop_->run());
        return elapsed_;
    }

    void on_frame(Frame /*answer*/) override {
        const size_t total = trial_.warm_up + trial_.count;
        if (sent_ == trial_.warm_up) start_ = loop_->now();
        if (sent_ < total) return send_until(trial_.ping_pong ? sent_ + 1 : total);
        elapsed_ = loop_->now() - start_;
        link_->close(CloseMode::soft);
    }

private:
    static constexpr size_t max_queued_bytes = size_t{8} << 20U;

    void send_until(size_t goal) {
        while (sent_ < goal && link_->queued_bytes() < max_queued_bytes) {
            ++sent_;
            Callback<> more;
            if (!trial_.ping_pong)
                more = [this, goal](const Result<>& sent) {
                    if (sent) loop_->defer([this, goal] { send_until(goal); });
                };
            link_->send(message_, Priority::normal, std::move(more));
        }
    }

    Frame message_;
    size_t sent_ = 0;
    TimePoint start_;
    Duration elapsed_{};
};

}  // namespace

void serve_link(const Trial& trial, Fd pipe) {
    Server(trial).run(std::move(pipe));
}

Duration time_link(const Trial& trial, const std::string& address) {
    return Client(trial).run(address);
}

}  // namespace pmix_custom::p2p
