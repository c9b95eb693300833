#include "peer/requests.h"

#include <algorithm>

namespace pmix_custom {

std::optional<uint32_t> Requests::open(PeerId peer, Duration timeout, Callback<Rope> done) {
    if (open_.size() >= max_open) {
        done(fail(Errc::too_large, "over {} requests are open. Wait for some before starting more", max_open));
        return std::nullopt;
    }
    do {
        ++last_tag_;
    } while (last_tag_ == 0 || open_.contains({peer, last_tag_}));

    const uint32_t tag = last_tag_;
    auto timer = loop_.timer([this, peer, tag] { check_deadline(peer, tag); });
    timer->start(timeout);
    open_.emplace(std::pair(peer, tag), Request{clock_.now() + timeout, std::move(timer), std::move(done)});
    return tag;
}

void Requests::check_deadline(PeerId peer, uint32_t tag) {
    const Request& request = open_.at({peer, tag});
    const Duration left = request.due - clock_.now();
    if (left > Duration::zero()) return request.timer->start(std::max<Duration>(left, 50ms));
    complete(peer, tag, fail(Errc::timed_out, "no reply in time"));
}

void Requests::complete(PeerId peer, uint32_t tag, Result<Rope> outcome) {
    auto request = open_.extract({peer, tag});
    if (request) request.mapped().done(std::move(outcome));
}

void Requests::fail_all(PeerId peer, const Error& reason) {
    std::vector<uint32_t> tags;
    for (auto at = open_.lower_bound({peer, 0}); at != open_.end() && at->first.first == peer; ++at) {
        tags.push_back(at->first.second);
    }
    for (const uint32_t tag : tags) complete(peer, tag, Failure(reason));
}

}  // namespace pmix_custom
