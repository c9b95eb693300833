#include "transport/ucx/worker.h"

#include <ifaddrs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "job/environment.h"
#include "transport/fabric/packet.h"
#include "transport/fabric/start_up.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom::ucx {
namespace {

struct Interface {
    std::string name;
    bool ipv6 = false;
};

// The interface that has the best of `hosts`.
std::optional<Interface> best_interface(const std::vector<std::string>& hosts) {
    ifaddrs* list = nullptr;
    if (getifaddrs(&list) != 0) return std::nullopt;
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
    for (const std::string& host : hosts) {
        for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
            if (entry->ifa_addr == nullptr || tcp::host_of(entry->ifa_addr) != host) continue;
            const std::string label = entry->ifa_name;  // "eth0:1" for a second address
            return Interface{label.substr(0, label.find(':')), entry->ifa_addr->sa_family == AF_INET6};
        }
    }
    return std::nullopt;
}

// Such as "mlx5_0:1".
std::vector<std::string> rdma_ports() {
    namespace fs = std::filesystem;
    std::vector<std::string> ports;
    std::error_code ignored;
    for (const fs::path& device : fs::directory_iterator("/sys/class/infiniband", ignored)) {
        for (const fs::path& port : fs::directory_iterator(device / "ports", ignored)) {
            ports.push_back(fmt::format("{}:{}", device.filename().string(), port.filename().string()));
        }
    }
    return ports;
}

// Left alone, UCX would use every IP interface, and assume that each reaches every peer.
Result<> choose_devices(const TransportRequest& request, fabric::ScopedEnvironment& environment) {
    if (!request.settings.ucx_devices.empty()) {
        environment.set("UCX_NET_DEVICES", request.settings.ucx_devices);
        return {};
    }
    std::vector<std::string> devices = rdma_ports();
    if (const auto interface = best_interface(request.hosts)) {
        devices.push_back(interface->name);
        if (interface->ipv6) environment.set_default("UCX_TCP_AF_PRIO", "inet6");
    }
    if (devices.empty()) return fail("there is no RDMA device, and no interface has {}", join(request.hosts, " or "));
    environment.set_default("UCX_NET_DEVICES", join(devices, ","));
    return {};
}

void apply_settings(const TransportRequest& request, fabric::ScopedEnvironment& environment) {
    const Settings& settings = request.settings;
    if (!settings.ucx_transports.empty()) environment.set("UCX_TLS", settings.ucx_transports);
    // A node has one agent, so shared memory would only slow its start.
    environment.set_default("UCX_TLS", "^sm,self");

    // RDMA buffers are pinned. UCX would set thousands aside, for an MPI rank's traffic.
    environment.set_default("UCX_IB_RX_QUEUE_LEN", std::to_string(std::clamp(8 * request.node_count, 256U, 4095U)));
    environment.set_default("UCX_IB_RX_BUFS_GROW", "256");
    environment.set_default("UCX_IB_TX_BUFS_GROW", "128");

    environment.set_default("UCX_TCP_CONN_NB", "y");  // or a silent host would stall the loop in connect()
    // Over TCP, an endpoint that reports errors moves a block in fragments of this size, and not by a put.
    environment.set_default("UCX_TCP_RX_SEG_SIZE", "1m");

    // As on our own sockets: no heartbeats, and the kernel's keepalive within the link timeout.
    constexpr long probes = 8;
    const long half = std::max(settings.link_timeout().count() / 2, 1L);
    environment.set_default("UCX_KEEPALIVE_INTERVAL", "inf");
    environment.set_default("UCX_TCP_KEEPIDLE", fmt::format("{}s", half));
    environment.set_default("UCX_TCP_KEEPINTVL", fmt::format("{}s", std::max(half / probes, 1L)));
    environment.set_default("UCX_TCP_KEEPCNT", std::to_string(std::min(half, probes)));
}

// Whether the variables in force allow an RDMA port that the node has.
bool may_use_rdma() {
    const Environment now = environment_of(environ);
    const std::string devices = value_of(now, "UCX_NET_DEVICES");
    const auto listed = split(devices, "^,");
    const auto is_allowed = [&](const std::string& port) {
        return devices == "all" || (std::ranges::count(listed, port) > 0) != devices.starts_with('^');
    };
    return std::ranges::any_of(rdma_ports(), is_allowed) && value_of(now, "UCX_TLS") != "tcp";
}

Result<> start_context(Worker& worker, uint32_t node_count) {
    ucp_config_t* config = nullptr;
    if (const auto status = ucp_config_read(nullptr, nullptr, &config); status != UCS_OK) {
        return ucx_failure("UCX rejects its UCX_* variables", status);
    }
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
    params.estimated_num_eps = std::max(node_count, 1U);
    ucp_context_h context = nullptr;
    const auto status = ucp_init(&params, config, &context);
    ucp_config_release(config);
    if (status != UCS_OK) return ucx_failure("UCX does not start", status);
    worker.context.reset(context);
    return {};
}

Result<> start_worker(Worker& worker) {
    ucp_worker_params_t params{};
    params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    params.thread_mode = UCS_THREAD_MODE_SINGLE;
    ucp_worker_h handle = nullptr;
    if (const auto status = ucp_worker_create(worker.context.get(), &params, &handle); status != UCS_OK) {
        if (status == UCS_ERR_BUSY) return fail(Errc::exists, "UCX's port is taken");
        return ucx_failure("UCX can't make a worker", status);
    }
    worker.handle.reset(handle);
    if (const auto status = ucp_worker_get_efd(handle, &worker.descriptor); status != UCS_OK) {
        return ucx_failure("UCX gives no event descriptor", status);
    }

    ucp_worker_attr_t attributes{};
    attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS;
    attributes.address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY;
    if (const auto status = ucp_worker_query(handle, &attributes); status != UCS_OK) {
        return ucx_failure("UCX gives no address", status);
    }
    worker.address.assign(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
    ucp_worker_release_address(handle, attributes.address);
    if (worker.address.size() > fabric::Packet::max_body_bytes) return fail("UCX's address is too long");
    return {};
}

// Given a range with no free port, UCX would search for ever. So UCX gets one port at a time.
Result<> start_worker_within(PortRange ports, Worker& worker, fabric::ScopedEnvironment& environment) {
    return on_a_free_port(ports, [&](uint16_t port) -> Result<> {
        // UCX would find this out too, but slowly, and with an error in the log.
        if (!is_port_unused(port)) return fail(Errc::exists, "taken");
        environment.set("UCX_TCP_PORT_RANGE", std::to_string(port));
        return start_worker(worker);
    });
}

}  // namespace

Failure ucx_failure(std::string_view what, ucs_status_t status) {
    return fail("{}: {}", what, ucs_status_string(status));
}

Result<Worker> Worker::open(const TransportRequest& request) {
    fabric::ScopedEnvironment environment;
    if (auto chosen = choose_devices(request, environment); !chosen) return failure_of(chosen);
    apply_settings(request, environment);
    if (auto room = may_use_rdma() ? fabric::check_locked_memory() : Result<>(); !room) return failure_of(room);

    Worker worker;
    const auto started = start_context(worker, request.node_count).and_then([&] {
        const auto& ports = request.settings.port_range;
        return ports ? start_worker_within(*ports, worker, environment) : start_worker(worker);
    });
    if (started) return worker;
    if (started.error().code == Errc::exists) return failure_of(started);
    return fail("{} (devices {}, transports {}; see PMIxNetDevicesUCX and PMIxTlsUCX)", started.error().message,
                printable(getenv("UCX_NET_DEVICES"), 100), printable(getenv("UCX_TLS"), 100));
}

}  // namespace pmix_custom::ucx
