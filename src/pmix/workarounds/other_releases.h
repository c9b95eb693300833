// Clients whose libpmix is not the agent's, as in a vendor's image. Two things do not work across releases:
//
// - libpmix 4.2 to 6.1 packs the reply to a get in its own format if it had to wait for the value, and in the client's
//   only if it had the value already. A client of libpmix 3 or earlier can't read the first.
// - The reply to a group's construction has changed at 4.2.4 and at 6.0, with nothing to tell the forms apart.
#pragma once

#include "base/bytes.h"
#include "base/result.h"
#include "job/environment.h"
#include "modex/gets.h"

namespace pmix_custom::pmix {

// Whether the step's clients on this node can't read a reply for which libpmix has waited.
bool has_old_clients();

// Makes the client that gets `environment` use the old clients' format. libpmix 4 writes its shared store in the format
// of the last client to connect.
void speak_as_old_clients(Environment& environment);

// Each tells the user, once, if the call is about to fail for one of the reasons above. On the loop's thread.
void check_fetched_value(const modex::Get& wanted, const Result<Bytes>& data);
void check_group();

}  // namespace pmix_custom::pmix
