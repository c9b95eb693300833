// Listing a directory that others may be changing.
#pragma once

#include <filesystem>
#include <vector>

namespace pmix_custom {

// As many as can be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory);

}  // namespace pmix_custom
