#include "coordinator/spawn/node_choice.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace pmix_custom {
namespace {

// Slurm's default for MaxTasksPerNode.
constexpr uint32_t max_overcommitted = 512;

// Three ever looser limits on a host's new ranks.
struct Room {
    std::string host;
    uint32_t idle_slots = 0;
    uint32_t slots = 0;
    uint32_t cpus = 0;
    uint32_t taken = 0;
};

// The rooms that a program may use, in its order of preference. A host may come as "name:slots".
Result<std::vector<Room*>> rooms_for(const Program& program, std::vector<Room>& rooms) {
    std::vector<Room*> chosen;
    if (program.hosts.empty()) {
        for (Room& room : rooms) chosen.push_back(&room);
    }
    for (const std::string& entry : program.hosts) {
        const std::string host = entry.substr(0, entry.find(':'));
        const auto found =
            std::find_if(rooms.begin(), rooms.end(), [&](const Room& room) { return room.host == host; });
        if (found == rooms.end())
            return fail(Errc::not_found, "{} is not a node of the allocation", printable(host, 100));
        chosen.push_back(&*found);
    }
    return chosen;
}

Result<std::vector<std::string>> place_one(const Program& program, std::vector<Room>& rooms, bool overcommit) {
    const auto allowed = rooms_for(program, rooms);
    if (!allowed) return failure_of(allowed);
    std::vector<std::string> hosts;
    const auto fill = [&](Room& room, uint32_t limit) {
        for (; room.taken < limit && hosts.size() < program.count; ++room.taken) hosts.push_back(room.host);
    };
    for (const auto limit : {&Room::idle_slots, &Room::slots, &Room::cpus}) {
        for (Room* room : *allowed) fill(*room, room->*limit);
    }
    for (uint32_t level = 1; overcommit && level <= max_overcommitted; ++level) {
        for (Room* room : *allowed) fill(*room, level);
    }
    if (hosts.size() == program.count) return hosts;
    return fail(Errc::too_large, "there is no room for {} ranks: the allocation has {} CPUs left for them{}",
                program.count, hosts.size(), program.hosts.empty() ? "" : " on those hosts");
}

}  // namespace

Result<std::vector<std::string>> place(const std::vector<Program>& programs, const Occupancy& job) {
    std::vector<Room> rooms;
    for (const Allocation::Host& host : job.allocation.hosts) {
        const uint32_t slots = std::min(job.shape.slots_on(rooms.size()), job.overcommit ? UINT32_MAX : host.cpus);
        const uint32_t busy = job.busy.contains(host.name) ? job.busy.at(host.name) : 0;
        rooms.push_back({host.name, slots - std::min(slots, busy), slots, host.cpus});
    }
    // Programs that name their hosts choose first.
    std::vector<std::vector<std::string>> hosts(programs.size());
    for (const bool particular : {true, false}) {
        for (size_t i = 0; i < programs.size(); ++i) {
            if (programs[i].hosts.empty() == particular) continue;
            auto placed = place_one(programs[i], rooms, job.overcommit);
            if (!placed) return placed;
            hosts[i] = std::move(*placed);
        }
    }
    std::vector<std::string> by_rank;
    for (const auto& some : hosts) by_rank.insert(by_rank.end(), some.begin(), some.end());
    return by_rank;
}

uint32_t gpus_on_each(const std::vector<std::string>& hosts, const Occupancy& job) {
    const std::set<std::string> used(hosts.begin(), hosts.end());
    std::set<uint32_t> slots;
    for (size_t node = 0; node < job.allocation.hosts.size(); ++node) {
        if (used.contains(job.allocation.hosts[node].name)) slots.insert(job.shape.slots_on(node));
    }
    return slots.size() == 1 ? *slots.begin() * job.shape.gpus_per_task : 0;
}

}  // namespace pmix_custom
