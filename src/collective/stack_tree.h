// One node's part in gathering the stacks of many. The tree is made for each request, of the nodes that it names.
#pragma once

#include "peer/messenger.h"
#include "protocol/control.h"

namespace pmix_custom {

using PictureHandler = std::function<void(const StackPicture&)>;

// `sample` gives this node's own picture. A peer that does not answer in time is left out, with all below it.
void gather_stacks(Messenger& peers, const Layout& layout, const control::GetStacks& request,
                   const std::function<void(PictureHandler)>& sample, PictureHandler done);

}  // namespace pmix_custom
