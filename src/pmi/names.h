// MPI_Publish_name and its kin. The coordinator keeps the names, together with those of PMIx clients.
#pragma once

#include "node/node.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

void publish(Node& node, Rank rank, const request::Publish& request, const Reply& reply);
void look_up(Node& node, Rank rank, const request::Lookup& request, const Reply& reply);
void unpublish(Node& node, Rank rank, const request::Unpublish& request, const Reply& reply);

}  // namespace pmix_custom::pmi
