// Prints the simulated times from which collective::Tuning's defaults were chosen. doc/dev/simulation.md has the model.
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "sim/world/frame_network.h"
#include "sim/world/workload.h"

namespace pmix_custom::sim {
namespace {

constexpr Duration latency = 25us;      // from one agent's send to the other's wake-up
constexpr Duration per_frame = 5us;     // of the agent's one thread, to send or to receive
constexpr Duration connecting = 300us;  // to locate a peer, connect and shake hands
constexpr double bytes_per_second = 25e9 / 8;

constexpr uint64_t kib = 1024;
constexpr uint64_t mib = kib * kib;

// Frames queue for the sender's thread, its outgoing wire, the receiver's incoming wire, and the receiver's thread.
// So that thousands of results fit in memory, one byte of data stands for `scale`.
class Model final : public Timing {
public:
    Model(Scheduler& scheduler, uint32_t nodes, uint64_t scale, size_t envelope_bytes)
        : scheduler_(scheduler), hosts_(nodes), scale_(scale), envelope_bytes_(envelope_bytes) {}

    void connect(NodeId from, NodeId to) override { connected_at(from, to); }

    void carry(NodeId from, NodeId to, const Frame& frame, Action sent, Action arrived) override {
        const size_t size = frame.payload.size();
        const uint64_t bytes = size + (size - std::min(size, envelope_of(frame))) * (scale_ - 1);
        const Duration on_wire(static_cast<int64_t>(1e9 * static_cast<double>(bytes) / bytes_per_second));
        scheduler_.at(connected_at(from, to), [=, this] {
            const TimePoint written = occupy(hosts_[from].thread, scheduler_.now(), per_frame);
            const TimePoint gone = occupy(hosts_[from].out, written, on_wire);
            scheduler_.at(gone, sent);
            scheduler_.at(gone - on_wire + latency, [=, this] {
                scheduler_.at(occupy(hosts_[to].in, scheduler_.now(), on_wire), [=, this] {
                    scheduler_.at(occupy(hosts_[to].thread, scheduler_.now(), per_frame), arrived);
                });
            });
        });
    }

private:
    // When each is next free.
    struct Host {
        TimePoint thread;
        TimePoint out;
        TimePoint in;
    };

    static TimePoint occupy(TimePoint& free_at, TimePoint from, Duration length) {
        return free_at = std::max(free_at, from) + length;
    }

    size_t envelope_of(const Frame& frame) const {
        const bool has_total = frame.type != static_cast<uint16_t>(MessageType::contribution);
        return envelope_bytes_ + (has_total ? sizeof(uint32_t) : 0);
    }

    TimePoint connected_at(NodeId a, NodeId b) {
        return links_.try_emplace(std::minmax(a, b), scheduler_.now() + connecting).first->second;
    }

    Scheduler& scheduler_;
    std::vector<Host> hosts_;
    std::map<std::pair<NodeId, NodeId>, TimePoint> links_;
    uint64_t scale_;
    size_t envelope_bytes_;
};

// A step's first fence, which all nodes join at once: the wide tree is connected, and the narrow one is not.
Duration first_fence(uint32_t nodes, uint64_t result_bytes, collective::Tuning tuning) {
    const uint64_t scale = std::clamp<uint64_t>(result_bytes / (4 * kib), 1, 8 * kib);
    tuning.eager_bytes /= scale;
    tuning.narrow_bytes /= scale;
    tuning.piece_bytes /= scale;

    const Layout layout = block_layout(nodes, 1);
    const CollectiveId id{Activity::fence, RankSet::all(layout.size()), ""};
    Scheduler scheduler;
    Model model(scheduler, nodes, scale, wire::encode_payload(collective::Contribution{id, {}}).size());
    FrameNetwork network(scheduler, model, layout, tuning);
    for (NodeId node = 0; node < nodes; ++node) network.collectives(node).warm_up();
    scheduler.run_for(connecting);

    const TimePoint start = scheduler.now();
    const uint64_t total = result_bytes / scale;
    uint32_t completed = 0;
    for (NodeId node = 0; node < nodes; ++node) {
        const Bytes data(std::string(total * (node + 1) / nodes - total * node / nodes, 'x'));
        network.collectives(node).join(
            id, data, [&](const Result<Rope>& result) { completed += result && result->size() == total ? 1 : 0; });
    }
    scheduler.run();
    if (completed != nodes) throw std::runtime_error("a fence failed");
    return scheduler.now() - start;
}

std::string size_text(uint64_t bytes) {
    return bytes >= mib ? fmt::format("{} MiB", bytes / mib) : fmt::format("{} KiB", bytes / kib);
}

struct Column {
    std::string heading;
    uint64_t result_bytes = 0;
    collective::Tuning tuning;
};

void print_table(const std::string& title, const std::vector<uint32_t>& node_counts,
                 const std::vector<Column>& columns) {
    fmt::print("\n{}, in ms:\n\n| nodes |", title);
    for (const Column& column : columns) fmt::print(" {} |", column.heading);
    fmt::print("\n| ---: |");
    for (size_t i = 0; i < columns.size(); ++i) fmt::print(" ---: |");
    for (const uint32_t nodes : node_counts) {
        fmt::print("\n| {} |", nodes);
        for (const Column& column : columns) {
            fmt::print(" {:.2f} |", milliseconds(first_fence(nodes, column.result_bytes, column.tuning)));
            std::fflush(stdout);
        }
    }
    fmt::print("\n");
}

void print_widths(const std::string& title, uint64_t result_bytes) {
    std::vector<Column> columns;
    for (const uint32_t width : {2, 4, 8, 16, 32, 64, 128}) {
        columns.push_back({std::to_string(width), result_bytes, {.width = width}});
    }
    print_table(title + ", by tree width", {32, 256, 1000, 10'000}, columns);
}

void print_thresholds() {
    std::vector<Column> columns;
    for (const uint64_t bytes : {16 * kib, 32 * kib, 64 * kib, 128 * kib, mib}) {
        columns.push_back({size_text(bytes) + " wide", bytes, {.narrow_bytes = UINT32_MAX}});
        columns.push_back({"narrow", bytes, {.narrow_bytes = 0}});
    }
    print_table("A fence, by result and way down", {32, 256, 1000, 10'000}, columns);
}

void print_pieces(uint64_t result_bytes, const std::vector<uint32_t>& node_counts) {
    std::vector<Column> columns;
    for (const uint32_t bytes : {16 * kib, 32 * kib, 64 * kib, 128 * kib, 256 * kib, mib}) {
        columns.push_back({size_text(bytes), result_bytes, {.piece_bytes = bytes}});
    }
    print_table("A fence of " + size_text(result_bytes) + ", by piece size", node_counts, columns);
}

}  // namespace
}  // namespace pmix_custom::sim

int main() try {
    using namespace pmix_custom::sim;
    using namespace std::chrono_literals;
    fmt::print("Simulated: {} us latency, {} us a frame, {} Gbit/s, {} us to connect.\n", latency / 1us,
               per_frame / 1us, bytes_per_second * 8 / 1e9, connecting / 1us);
    print_widths("A barrier", 0);
    print_thresholds();
    print_pieces(mib, {32, 1000, 10'000});
    print_pieces(32 * mib, {32, 1000});
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
