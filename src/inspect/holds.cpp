#include "inspect/holds.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace pmix_custom {

std::string Hold::predicate() const {
    const bool is_one = count == 1;
    const char* is = is_one ? "is" : "are";
    if (kind == Kind::stopped) return fmt::format("{} stopped", is);
    if (kind != Kind::call) return fmt::format("{} asleep{}{}", is, place.empty() ? "" : " in ", printable(place, 300));
    return fmt::format("{} not left {}", is_one ? "has" : "have", place.empty() ? "one call" : printable(place, 300));
}

std::string Hold::subject(const Layout& layout) const {
    std::string who = printable(layout.describe(ranks), 400);
    if (!of_workers && count == ranks.size()) return who;
    return count == 1 ? "a worker of " + who : fmt::format("{} workers of {}", count, who);
}

void Holds::add(Hold hold) {
    if (hold.ranks.empty()) return;
    const auto way = [](const Hold& of) { return std::tie(of.kind, of.place, of.of_workers); };
    if (holds_.size() >= max_places && std::ranges::find(holds_, way(hold), way) == holds_.end()) hold.place.clear();
    const auto lowest = [](const Hold& of) { return of.ranks.ranges().front().first; };
    if (const auto same = std::ranges::find(holds_, way(hold), way); same != holds_.end()) {
        if (lowest(*same) <= lowest(hold)) hold.pid = same->pid;
        hold.ranks = hold.ranks.with(same->ranks);
        hold.count += same->count;
        hold.seconds = std::min(hold.seconds, same->seconds);
        holds_.erase(same);
    }
    const auto order = [&](const Hold& of) { return std::tuple(of.count, of.kind, !of.of_workers, lowest(of)); };
    holds_.insert(std::ranges::upper_bound(holds_, order(hold), {}, order), std::move(hold));
}

void Holds::add(const Holds& others) {
    for (const Hold& hold : others.holds_) add(hold);
}

bool Holds::valid_for(uint32_t size) const {
    return holds_.size() <= 2 * max_places && std::ranges::all_of(holds_, [size](const Hold& hold) {
               return !hold.ranks.empty() && hold.ranks.valid_for(size);
           });
}

bool Holds::any_waits() const {
    return std::ranges::any_of(
        holds_, [](const Hold& hold) { return hold.kind != Hold::Kind::stopped && hold.kind != Hold::Kind::timer; });
}

std::string Holds::sentence(const Layout& layout) const {
    constexpr size_t most_before_last = 3;
    if (holds_.empty()) return {};
    const Hold& last = holds_.back();
    std::vector<std::string> clauses;
    RankSet named;
    for (size_t at = 0; at < std::min(holds_.size() - 1, most_before_last); ++at) {
        clauses.push_back(holds_[at].subject(layout) + " " + holds_[at].predicate());
        named = named.with(holds_[at].ranks);
    }
    const size_t left_out = holds_.size() - 1 - clauses.size();
    const bool is_the_rest = !clauses.empty() && !last.of_workers && last.count == last.ranks.size() &&
                             last.count > 1 && named.size() + last.count == layout.size() &&
                             named.with(last.ranks).size() == layout.size();
    const std::string who = is_the_rest ? fmt::format("the {} others", last.count) : last.subject(layout);
    if (!clauses.empty()) clauses.emplace_back("and ");
    std::string text = fmt::format("{}{} {}.", join(clauses, ", "), who, last.predicate());
    text.front() = static_cast<char>(std::toupper(text.front()));
    return left_out == 0 ? text : text + " Others are held elsewhere.";
}

}  // namespace pmix_custom
