#include "coordinator/spawn/placement.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

struct Room {
    std::string host;
    uint32_t idle = 0;    // CPUs that no rank has
    uint32_t unused = 0;  // CPUs that no new rank has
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

Result<std::vector<std::string>> place_one(const Program& program, std::vector<Room>& rooms) {
    const auto allowed = rooms_for(program, rooms);
    if (!allowed) return failure_of(allowed);
    std::vector<std::string> hosts;
    for (const auto supply : {&Room::idle, &Room::unused}) {
        for (Room* room : *allowed) {
            for (; room->*supply > 0 && hosts.size() < program.count; --room->unused) {
                hosts.push_back(room->host);
                if (room->idle > 0) --room->idle;
            }
        }
    }
    if (hosts.size() == program.count) return hosts;
    return fail(Errc::too_large, "there is no room for {} ranks: the allocation has {} CPUs left for them{}",
                program.count, hosts.size(), program.hosts.empty() ? "" : " on those hosts");
}

}  // namespace

Result<std::vector<std::string>> place(const std::vector<Program>& programs, const Allocation& allocation,
                                       const std::map<std::string, uint32_t>& busy) {
    std::vector<Room> rooms;
    for (const Allocation::Host& host : allocation.hosts) {
        const auto found = busy.find(host.name);
        rooms.push_back(
            {host.name, host.cpus - std::min(host.cpus, found == busy.end() ? 0 : found->second), host.cpus});
    }
    // Programs that name their hosts choose first.
    std::vector<std::vector<std::string>> hosts(programs.size());
    for (const bool particular : {true, false}) {
        for (size_t i = 0; i < programs.size(); ++i) {
            if (programs[i].hosts.empty() == particular) continue;
            auto placed = place_one(programs[i], rooms);
            if (!placed) return placed;
            hosts[i] = std::move(*placed);
        }
    }
    std::vector<std::string> by_rank;
    for (const auto& some : hosts) by_rank.insert(by_rank.end(), some.begin(), some.end());
    return by_rank;
}

}  // namespace pmix_custom
