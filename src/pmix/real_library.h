// libpmix, as the bridge's logic sees it.
#pragma once

#include "modex/library.h"

namespace pmix_custom::pmix {

class RealLibrary final : public modex::Library {
public:
    void read_values(modex::Readers readers, std::function<void(std::vector<fence::PackedValues>)> done) override;
    void collect(const RankSet& ranks, Callback<Bytes> done) override;
    bool has_qualified(const Bytes& blob) const override;
    void await_commit(Rank rank, Callback<Bytes> done) override;
    bool holds_key(const Bytes& data, const std::string& key) const override;
    void catch_up(Action done) override;
    void count_arrivals(const void* collective, std::function<void(std::optional<size_t>)> done) override;
    void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) override;
};

}  // namespace pmix_custom::pmix
