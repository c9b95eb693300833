// What tests of links share.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "io/frame.h"
#include "support/check.h"

namespace pmix_custom::test {

// Keeps all that a link delivers.
struct Inbox final : FrameReceiver {
    void on_frame(Frame frame) override {
        CHECK(!closed);
        frames.push_back(std::move(frame));
        if (after_frame) after_frame();
    }
    void on_closed(const Error& reason) override {
        CHECK(!closed);
        closed = reason;
    }

    std::vector<uint32_t> tags() const {
        std::vector<uint32_t> tags;
        for (const Frame& frame : frames) tags.push_back(frame.tag);
        return tags;
    }

    std::vector<Frame> frames;
    std::optional<Error> closed;
    std::function<void()> after_frame;
};

// Hands out completions, and fails the test if one runs twice.
class Completions {
public:
    Callback<> next() {
        results_.emplace_back();
        return [this, index = results_.size() - 1](const Result<>& result) {
            CHECK(!results_[index]);
            results_[index] = result;
        };
    }

    // A letter for each: "s" for success, "e" for an error, "-" if it has not run.
    std::string summary() const {
        std::string letters;
        for (const auto& result : results_) letters += !result ? '-' : *result ? 's' : 'e';
        return letters;
    }
    Error error(size_t index) const { return ERROR_OF(MUST(results_.at(index))); }

private:
    std::vector<std::optional<Result<>>> results_;
};

}  // namespace pmix_custom::test
