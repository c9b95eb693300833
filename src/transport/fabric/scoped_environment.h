// Both libraries take some of their settings only from the environment. This lends it to them while they start.
// No other thread may be using the environment.
#pragma once

#include <cstdlib>
#include <map>
#include <optional>
#include <string>

namespace pmix_custom::fabric {

class ScopedEnvironment {
public:
    ScopedEnvironment() = default;
    ScopedEnvironment(const ScopedEnvironment&) = delete;
    ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

    ~ScopedEnvironment() {
        for (const auto& [name, value] : before_) {
            if (value) {
                setenv(name.c_str(), value->c_str(), 1);
            } else {
                unsetenv(name.c_str());
            }
        }
    }

    void set(const char* name, const std::string& value) {
        const char* before = getenv(name);
        before_.emplace(name, before == nullptr ? std::nullopt : std::optional<std::string>(before));
        setenv(name, value.c_str(), 1);
    }

    void set_default(const char* name, const std::string& value) {
        if (getenv(name) == nullptr) set(name, value);
    }

private:
    std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace pmix_custom::fabric
