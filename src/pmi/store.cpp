#include "pmi/store.h"

#include <utility>

#include "base/wire.h"

namespace pmix_custom::pmi {

const std::string* Store::find(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
}

Result<> Store::put(const std::string& key, const std::string& value) {
    return keep(key, value).map([&] { pending_puts_.insert(key); });
}

Result<> Store::keep(const std::string& key, const std::string& value) {
    const std::string* old = find(key);
    const size_t bytes = (old != nullptr ? bytes_ - old->size() : bytes_ + key.size() + entry_overhead) + value.size();
    if (bytes > max_bytes_) {
        return fail(Errc::too_large,
                    "the step's PMI keys and values exceed PMIxMaxFenceBytes={}. Put less data, or have the site raise "
                    "that setting in mpi.conf",
                    max_bytes_);
    }
    bytes_ = bytes;
    entries_[key] = value;
    return {};
}

Bytes Store::take_pending_puts() {
    wire::Writer writer;
    for (const std::string& key : std::exchange(pending_puts_, {})) {
        writer.put(key);
        writer.put(entries_.at(key));
    }
    return std::move(writer).finish().flatten();
}

Result<> Store::merge(const Bytes& puts) {
    for (wire::Reader reader(puts); !reader.finished();) {
        const auto key = reader.read<std::string>();
        const auto value = reader.read<std::string>();
        if (!reader.good()) return fail(Errc::malformed, "a node sent malformed PMI data");
        if (auto kept = keep(key, value); !kept) return kept;
    }
    return {};
}

}  // namespace pmix_custom::pmi
