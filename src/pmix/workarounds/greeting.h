// A client's first message names a security module and holds a credential. libpmix's usual check compares the uid that
// the client claims with the job's. That stops no liar, and turns away a rank that is root in its container. Worse,
// each refusal frees the rank's record twice (4.2 to 6.1), and libpmix then crashes or hangs.
//
// The client gate has already asked the kernel who the client is. So the agent defines recv(), and changes the module
// in each such message to "none". Tasks need no variable for this, which an inner mpirun would inherit.
#pragma once

namespace pmix_custom::pmix {

// For PMIxAuth=munge: munge's credentials stay for libpmix to check, and a client without one is dropped.
void require_munge();

}  // namespace pmix_custom::pmix
