#include "modex/fences.h"

#include "base/log.h"
#include "base/text.h"
#include "quirks/known_keys.h"

namespace pmix_custom::modex {
namespace {

using fence::Part;

Result<std::vector<Part>> parts_in(const Rope& result, const Layout& layout) {
    std::vector<Part> parts;
    for (const Bytes& piece : result.parts()) {
        for (wire::Reader reader(piece); !reader.finished();) {
            const Part& part = parts.emplace_back(reader.read<Part>());
            if (!reader.good() || part.node >= layout.node_count())
                return fail(Errc::malformed, "a node sent malformed data");
        }
    }
    return parts;
}

}  // namespace

Fences::Fences(Node& node, Library& library, ShortCut& short_cut)
    : node_(node), step_(node.step), library_(library), short_cut_(short_cut) {}

void Fences::join(const CollectiveId& id, const std::optional<Collected>& collected, Callback<Bytes> done) {
    if (!collected) return meet(id, {}, {}, std::move(done));
    // libpmix has this node's values already, so a blob is only for the others.
    const bool is_alone = step_.layout.node_count() == 1;
    const bool is_of_all = id.ranks.size() == step_.layout.size();
    Rope blobs(is_of_all ? std::exchange(left_out_, {}) : Bytes());
    blobs.append(is_alone ? Bytes() : collected->blob);
    const Bytes blob = blobs.flatten();
    const bool is_large = step_.settings.is_large(step_.layout.size());
    // A key may have many values, each with its own qualifiers, and only libpmix can tell them apart.
    if (short_cut_.is_open() && ((is_large && collected->needs_blobs) || library_.has_qualified(collected->blob)))
        short_cut_.close();
    if (!is_of_all) return meet(id, Part{step_.self, blob, {}}, blob, std::move(done));

    read_new_values(Readers::this_node, [=, this](const ByLocalRank& for_neighbours) {
        short_cut_.add_own_node(for_neighbours);
        read_new_values(Readers::other_nodes, [=, this](const ByLocalRank& for_others) {
            Part own{step_.self, blob, {}};
            if (short_cut_.is_open())
                own.new_values = for_others.empty() ? Bytes() : wire::encode(for_others).flatten();
            if (own.new_values && is_large) {
                own.blob.reset();
                if (collected->is_partial) left_out_ = blob;
            }
            meet(id, own, blob, done);
        });
    });
}

// `done` gets nothing if the short cut is closed, or has no use for these values.
void Fences::read_new_values(Readers readers, std::function<void(const ByLocalRank&)> done) {
    const bool has_readers = readers == Readers::this_node
                                 ? step_.local_ranks().size() > ShortCut::gets_before_own_node + 1
                                 : step_.layout.node_count() > 1;
    if (!has_readers || !short_cut_.is_open()) return done({});
    library_.read_values(readers, [this, readers, done = std::move(done)](ByLocalRank values) {
        Keys& seen = seen_[readers];
        seen.resize(values.size());
        for (size_t index = 0; index < values.size(); ++index) {
            std::erase_if(values[index], [&](const auto& value) { return !seen[index].emplace(value.key()).second; });
            for (const fence::PackedValue& value : values[index]) {
                if (step_.settings.store == StoreKind::ahead || is_put_once(value.key())) continue;
                log::debug("libpmix answers all gets, since the key {} might be put twice", printable(value.key()));
                short_cut_.close();
                return done({});
            }
        }
        done(values);
    });
}

void Fences::meet(const CollectiveId& id, const std::optional<Part>& own, const std::optional<Bytes>& own_blob,
                  Callback<Bytes> done) {
    const auto heard = [this, id, own_blob, done = std::move(done)](const Result<Rope>& result) {
        const auto parts = result.and_then([&](const Rope& all) { return parts_in(all, step_.layout); });
        if (!parts) return done(failure_of(parts));
        patience_for_keys_ = own_blob ? 0s : 1s;
        conclude(id, *parts, own_blob, done);
    };
    node_.join_collective_in_parts(id, own ? wire::encode(*own).flatten() : Bytes(), heard);
}

// Every node has the same parts, and so comes to the same end. A node whose ranks did not collect has brought none.
void Fences::conclude(CollectiveId id, const std::vector<Part>& parts, const std::optional<Bytes>& own_blob,
                      Callback<Bytes> done) {
    const auto has_values = [](const Part& part) { return part.new_values.has_value(); };
    const auto has_blob = [](const Part& part) { return part.blob.has_value(); };
    if (parts.size() == step_.layout.node_count() && std::ranges::all_of(parts, has_values)) {
        if (!has_blob(parts.front())) log::debug("the agent keeps the fence's values");
        short_cut_.add_other_nodes(parts);
    } else if (!parts.empty()) {
        if (id.ranks.size() == step_.layout.size()) short_cut_.close();
        if (!std::ranges::all_of(parts, has_blob)) {
            id.label = fence::round_of_blobs;
            return meet(id, Part{step_.self, own_blob.value_or(Bytes()), {}}, own_blob, std::move(done));
        }
        short_cut_.leave_to_libpmix(id.ranks);
    }
    // libpmix loses the memory of every blob that it stores (4.2 and 5.0), so it is not given its own.
    Rope blobs;
    for (const Part& part : parts) {
        if (part.blob && part.node != step_.self) blobs.append(*part.blob);
    }
    done(blobs.flatten());
}

}  // namespace pmix_custom::modex
