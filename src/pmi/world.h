// What the clients of one PMI job have in common on this node.
#pragma once

#include <map>
#include <string>

#include "pmi/key_space.h"
#include "pmi/node_attributes.h"
#include "pmi/ring.h"

namespace pmix_custom::pmi {

struct World {
    World(Node& node, Members members, std::string job_name)
        : name(std::move(job_name)),
          size(members == Members::whole_step ? node.step.layout.size() : 1),
          keys(node, members),
          node_attributes(node, members),
          ring(node, members) {}

    std::string name;
    uint32_t size;
    KeySpace keys;
    NodeAttributes node_attributes;
    Ring ring;
    std::map<Rank, unsigned> clients;  // that are between init and finalize
};

}  // namespace pmix_custom::pmi
