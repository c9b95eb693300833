// What PMI keeps among the job's published names: services, and a parent's keys for its children.
#pragma once

#include "node/node.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

// MPI_Publish_name and its kin. The coordinator keeps the names, together with those of PMIx clients.
void publish(Node& node, Rank rank, const request::Publish& request, const Reply& reply);
void look_up(Node& node, Rank rank, const request::Lookup& request, const Reply& reply);
void unpublish(Node& node, Rank rank, const request::Unpublish& request, const Reply& reply);

// A parent gives its children a few keys (PMI's "preput"), such as the port on which it awaits them. The keys are
// published under the id of the children's step, which no other spawn shares.
void spawn(Node& node, Rank parent, const request::Spawn& request, const Reply& reply);

// In a step that was spawned.
void fetch_preput(Node& node, Callback<Pairs> done);

}  // namespace pmix_custom::pmi
