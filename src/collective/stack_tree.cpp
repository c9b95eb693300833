#include "collective/stack_tree.h"

#include <algorithm>

namespace pmix_custom {

void gather_stacks(Messenger& peers, const Layout& layout, const control::GetStacks& request,
                   const std::function<void(PictureHandler)>& sample, PictureHandler done) {
    struct Gathering {
        PictureHandler done;
        size_t pending = 1;
        StackPicture picture = {};
    };
    const auto gathering = std::make_shared<Gathering>(Gathering{std::move(done)});
    const auto add = [gathering, size = layout.size()](const Result<StackPicture>& part) {
        if (part && part->valid_for(size)) gathering->picture.add(*part);
        if (--gathering->pending == 0) gathering->done(gathering->picture);
    };

    const size_t share = (request.below.size() + control::GetStacks::width - 1) / control::GetStacks::width;
    for (std::span<const NodeId> rest = request.below; !rest.empty();) {
        const auto branch = rest.first(std::min(share, rest.size()));
        rest = rest.subspan(branch.size());
        if (branch.front() >= layout.node_count()) continue;
        const control::GetStacks further{{branch.begin() + 1, branch.end()}};
        ++gathering->pending;
        peers.ask(peer_for_node(branch.front()), further, further.patience(), add);
    }
    sample(add);
}

}  // namespace pmix_custom
