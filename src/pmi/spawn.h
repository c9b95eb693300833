// A parent gives its children a few keys (PMI's "preput"), such as the port on which it awaits them. They are
// published under the id of the children's step, which no other spawn shares.
#pragma once

#include "node/node.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

void spawn(Node& node, Rank parent, const request::Spawn& request, const Reply& reply);

// In a step that was spawned.
void fetch_preput(Node& node, Callback<Pairs> done);

}  // namespace pmix_custom::pmi
