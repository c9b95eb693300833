#include "modex/history.h"

namespace pmix_custom::modex {

History::News History::compare(const std::vector<Values>& committed) {
    News news{std::vector<Values>(ranks_.size())};
    for (size_t index = 0; index < ranks_.size(); ++index) {
        for (const Value& value : committed.at(index)) {
            const size_t digest = std::hash<std::string_view>()(value.packed.view());
            const auto known = ranks_[index].find(value.key());
            if (known == ranks_[index].end()) {
                ranks_[index].emplace(value.key(), Known{digest});
                news.added[index].push_back(value);
            } else if (known->second.digest != digest) {
                news.has_changes = true;
                if (!std::exchange(known->second, {digest}).is_last_programs) news.put_anew.push_back(known->first);
            }
        }
    }
    return news;
}

void History::on_new_program(uint32_t local_rank) {
    for (auto& [key, known] : ranks_.at(local_rank)) known.is_last_programs = true;
}

}  // namespace pmix_custom::modex
