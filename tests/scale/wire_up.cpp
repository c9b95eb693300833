#include "scale/wire_up.h"

#include <pmix.h>
#include <sys/socket.h>

#include <cmath>
#include <cstdio>
#include <random>

#include "base/text.h"
#include "job/environment.h"
#include "protocol/fence.h"
#include "scale/lone_agent.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom::scale {
namespace {

constexpr const char* open_mpi_key = "btl.tcp.5.0";
constexpr const char* shared_memory_key = "btl.sm.5.0";
constexpr size_t address_bytes = 256;

// In letters, so that PMI can carry it too.
std::string address_of(Rank rank) {
    std::minstd_rand random(rank + 1);
    std::string address(address_bytes, '\0');
    for (char& letter : address) letter = static_cast<char>('a' + random() % 26);
    return address;
}

std::string pmi_key_of(Rank rank) {
    return fmt::format("bc-{}", rank);
}

void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(std::string(what) + " failed");
}

void fence_and_get(Rank self, uint32_t size, const Action& fence, const std::function<std::string(Rank)>& get) {
    RankTimes times{std::chrono::steady_clock::now(), {}};
    fence();
    const auto side = static_cast<int64_t>(std::cbrt(size));
    for (int cell = 0; cell < 27; ++cell) {
        const int64_t offset = (cell % 3 - 1) + (cell / 3 % 3 - 1) * side + (cell / 9 - 1) * side * side;
        const auto neighbour = static_cast<Rank>((self + offset + size) % size);
        if (offset != 0) require(get(neighbour) == address_of(neighbour), "comparing a value");
    }
    times.done = std::chrono::steady_clock::now();
    require(write(STDOUT_FILENO, &times, sizeof times) == sizeof times, "reporting");
}

std::string packed(const void* value, pmix_data_type_t type) {
    pmix_data_buffer_t buffer{};
    require(PMIx_Data_pack(nullptr, &buffer, const_cast<void*>(value), 1, type) == PMIX_SUCCESS, "packing");
    const std::unique_ptr<char, decltype(&std::free)> owner(buffer.base_ptr, std::free);
    return {buffer.base_ptr, buffer.bytes_used};
}

std::string packed_bytes(std::string bytes) {
    const pmix_byte_object_t object{bytes.data(), bytes.size()};
    return packed(&object, PMIX_BYTE_OBJECT);
}

pmix_value_t value_over(std::string& bytes) {
    pmix_value_t value{};
    value.type = PMIX_BYTE_OBJECT;
    value.data.bo = {bytes.data(), bytes.size()};
    return value;
}

std::string encoded(const fence::Part& part) {
    return std::string(wire::encode(part).flatten().view());
}

// libpmix packs a key and its value under one count, which takes a byte.
std::string packed_entry_of(Rank rank) {
    std::string address = address_of(rank);
    const pmix_value_t value = value_over(address);
    return packed(static_cast<const void*>(&open_mpi_key), PMIX_STRING) + packed(&value, PMIX_VALUE).substr(1);
}

// What Open MPI's MPI_Init does between its commit and its end: a collecting fence, a look at every rank of the node
// and at rank 0, and a barrier.
void fence_as_mpi_init(pmix_proc_t peer) {
    const bool yes = true;
    pmix_info_t collect{};
    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    require(PMIx_Fence(nullptr, 0, &collect, 1) == PMIX_SUCCESS, "fence");

    const auto get = [&](Rank rank, const char* key) {
        peer.rank = rank;
        pmix_value_t* value = nullptr;
        require(PMIx_Get(&peer, key, nullptr, 0, &value) == PMIX_SUCCESS, key);
    };
    const Rank first = peer.rank / ranks_per_node * ranks_per_node;
    for (Rank rank = first; rank < first + ranks_per_node; ++rank) get(rank, PMIX_LOCALITY_STRING);
    get(0, open_mpi_key);
    for (Rank rank = first; rank < first + ranks_per_node; ++rank) get(rank, shared_memory_key);
    require(PMIx_Fence(nullptr, 0, nullptr, 0) == PMIX_SUCCESS, "barrier");
}

}  // namespace

void wire_up_by_pmix(uint32_t size) {
    pmix_proc_t self{};
    require(PMIx_Init(&self, nullptr, 0) == PMIX_SUCCESS, "init");
    std::string address = address_of(self.rank);
    pmix_value_t own = value_over(address);
    require(PMIx_Put(PMIX_LOCAL, shared_memory_key, &own) == PMIX_SUCCESS, "put");
    require(PMIx_Put(PMIX_GLOBAL, open_mpi_key, &own) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS, "put");

    const auto fence = [&] { fence_as_mpi_init(self); };
    fence_and_get(self.rank, size, fence, [peer = self](Rank rank) mutable {
        peer.rank = rank;
        pmix_value_t* value = nullptr;
        require(PMIx_Get(&peer, open_mpi_key, nullptr, 0, &value) == PMIX_SUCCESS, "get");
        return std::string(value->data.bo.bytes, value->data.bo.size);
    });
    // Or this rank's end would take time from those that are still getting.
    std::getchar();
    require(PMIx_Finalize(nullptr, 0) == PMIX_SUCCESS, "finalize");
}

void wire_up_by_pmi(uint32_t size) {
    const Environment variables = environment_of(environ);
    const Rank self = parse_number<Rank>(variables.at("PMI_RANK")).value();
    const auto agent = must(tcp::Endpoint::parse(variables.at("PMI_PORT")));
    const Fd link(socket(AF_INET, SOCK_STREAM, 0));
    require(connect(link.get(), agent.address(), agent.length) == 0, "connect");

    // Returns the last line of the answer.
    const auto call = [&](const std::string& command, std::ptrdiff_t lines = 1) {
        must(write_all(link, "cmd=" + command + "\n"));
        std::string answer;
        for (std::array<char, 1024> block{}; std::count(answer.begin(), answer.end(), '\n') < lines;) {
            const ssize_t got = read(link.get(), block.data(), block.size());
            require(got > 0, "reading");
            answer.append(block.data(), static_cast<size_t>(got));
        }
        return answer;
    };
    const std::string space = variables.at("PMI_JOBID");
    call(fmt::format("initack pmiid={}", self), 4);
    call("init pmi_version=1 pmi_subversion=1");
    call(fmt::format("put kvsname={} key={} value={}", space, pmi_key_of(self), address_of(self)));
    fence_and_get(
        self, size, [&] { call("barrier_in"); },
        [&](Rank rank) {
            const std::string answer = call(fmt::format("get kvsname={} key={}", space, pmi_key_of(rank)));
            return answer.substr(answer.find("value=") + std::string_view("value=").size(), address_bytes);
        });
    std::getchar();
    call("finalize");
}

std::string start_packing() {
    pmix_proc_t self{};
    const pmix_status_t alone = PMIx_Init(&self, nullptr, 0);
    require(alone == PMIX_SUCCESS || alone == PMIX_ERR_UNREACH, "starting libpmix");
    return fmt::format("{}.{}", PMIX_VERSION_MAJOR, PMIX_VERSION_MINOR);
}

// The form of libpmix 4.2 and 5.0: a flag for "collected", and then each rank's number and entries.
std::string data_for_libpmix(NodeId node) {
    const uint8_t collected = 1;
    std::string data = packed(&collected, PMIX_BYTE);
    for (Rank rank = node * ranks_per_node; rank < (node + 1) * ranks_per_node; ++rank) {
        data += packed_bytes(packed(&rank, PMIX_PROC_RANK) + packed_entry_of(rank));
    }
    return encoded({node, Bytes(packed_bytes(data)), {}});
}

std::string data_to_keep(NodeId node) {
    const auto key_at = static_cast<uint16_t>(packed_entry_of(0).find(open_mpi_key));
    const auto key_bytes = static_cast<uint16_t>(std::string_view(open_mpi_key).size());
    std::vector<fence::PackedValues> values;
    for (Rank rank = node * ranks_per_node; rank < (node + 1) * ranks_per_node; ++rank) {
        values.push_back({{Bytes(packed_entry_of(rank)), key_at, key_bytes}});
    }
    return encoded({node, {}, wire::encode(values).flatten()});
}

std::string data_for_pmi(NodeId node) {
    wire::Writer writer;
    for (Rank rank = node * ranks_per_node; rank < (node + 1) * ranks_per_node; ++rank) {
        writer.put(pmi_key_of(rank));
        writer.put(address_of(rank));
    }
    return std::string(std::move(writer).finish().flatten().view());
}

}  // namespace pmix_custom::scale
