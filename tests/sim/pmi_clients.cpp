#include "pmi/service.h"
#include "sim/clients.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

// Both ends of one program's connection.
struct Wire {
    std::function<void(std::string_view)> to_server;
    Action closed;
    std::function<void(std::string_view)> to_client;  // for the reply that it awaits
};

class WireChannel final : public pmi::Channel {
public:
    explicit WireChannel(std::shared_ptr<Wire> wire) : wire_(std::move(wire)) {}
    ~WireChannel() override { *wire_ = {}; }

    void start(std::function<void(std::string_view)> heard, Action ended) override {
        *wire_ = {std::move(heard), std::move(ended), {}};
    }
    bool send(std::string_view text) override {
        if (wire_->to_client) std::exchange(wire_->to_client, {})(text);
        return true;
    }
    void hang_up() override { send("closed"); }

private:
    std::shared_ptr<Wire> wire_;
};

class PmiClients final : public Clients {
public:
    PmiClients(Node& node, SimLoop& loop) : loop_(loop), service_(node) {}

    void init(Rank rank, Action done) override {
        wires_[rank] = std::make_shared<Wire>();
        service_.serve({rank}, std::make_unique<WireChannel>(wires_[rank]), pmi::Role::rank);
        succeed(rank, "init pmi_version=1 pmi_subversion=1", done);
    }
    void put(Rank rank, const std::string& key, const std::string& value, Action done) override {
        succeed(rank, fmt::format("put kvsname=7.0 key={}-{} value={}", key, rank, value), done);
    }
    void join(Rank rank, const Round& /*round*/, Action done) override { succeed(rank, "barrier_in", done); }
    void get(Rank rank, Rank owner, const std::string& key, bool /*immediate*/, Got done) override {
        call(rank, fmt::format("get kvsname=7.0 key={}-{}", key, owner), [done](std::string_view reply) {
            const size_t at = reply.find("value=");
            done(at == std::string_view::npos ? std::nullopt : std::optional(std::string(trim(reply.substr(at + 6)))));
        });
    }
    void finalize(Rank rank, Action done) override { succeed(rank, "finalize", done); }
    void abort(Rank rank, int code, Action done) override {
        call(rank, fmt::format("abort exitcode={} message=enough", code), [done](std::string_view) { done(); });
    }
    void vanish(Rank rank) override {
        const auto entry = wires_.extract(rank);
        if (!entry) return;
        entry.mapped()->to_client = {};
        loop_.defer([wire = entry.mapped()] {
            if (wire->closed) wire->closed();
        });
    }

private:
    void call(Rank rank, const std::string& command, std::function<void(std::string_view)> answered) {
        const std::shared_ptr<Wire> wire = wires_.at(rank);
        wire->to_client = std::move(answered);
        loop_.defer([wire, command] {
            if (wire->to_server) wire->to_server("cmd=" + command + "\n");
        });
    }
    void succeed(Rank rank, const std::string& command, const Action& done) {
        call(rank, command, [done](std::string_view reply) {
            CHECK_CONTAINS(std::string(reply), "rc=0");
            done();
        });
    }

    SimLoop& loop_;
    std::map<Rank, std::shared_ptr<Wire>> wires_;
    pmi::Service service_;
};

}  // namespace

std::unique_ptr<Clients> pmi_clients(Node& node, SimLoop& loop) {
    return std::make_unique<PmiClients>(node, loop);
}

}  // namespace pmix_custom::sim
