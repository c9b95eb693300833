#include "protocol/services.h"

#include <algorithm>

namespace pmix_custom {

std::vector<uint32_t> SpawnOrder::app_of_each_rank() const {
    std::vector<uint32_t> apps;
    for (uint32_t app = 0; app < programs.size(); ++app) {
        apps.insert(apps.end(), std::min<size_t>(programs[app].count, max_ranks - apps.size()), app);
    }
    return apps;
}

}  // namespace pmix_custom
