// Pins the encoding of every message. If this fails because a message has changed, raise our_dialect if the present
// one has been released, and then copy the new lines into the file that the failure names.
#include <cxxabi.h>

#include <set>

#include "base/files.h"
#include "protocol/all_messages.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

// Gives each field a value of its own, and each container an item, so that every part shows in the bytes.
class Filler {
public:
    template <class T>
    void fill(T& value) {
        if constexpr (std::is_same_v<T, bool>) {
            value = true;
        } else if constexpr (wire::Scalar<T>) {
            value = static_cast<T>(++count_);
        } else if constexpr (std::is_same_v<T, std::string>) {
            value = std::to_string(++count_);
        } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, Rope>) {
            value = Bytes(made<std::string>());
        } else if constexpr (wire::Record<T>) {
            std::apply([&](auto&... field) { (this->fill(field), ...); }, T::fields(value));
        } else if constexpr (requires { typename T::mapped_type; }) {
            auto key = made<typename T::key_type>();
            value.emplace(std::move(key), made<typename T::mapped_type>());
        } else if constexpr (requires { value.has_value(); }) {
            value = made<typename T::value_type>();
        } else if constexpr (requires { value.emplace_back(); }) {
            value.push_back(made<typename T::value_type>());
        } else {
            fill(value.front());
        }
    }

    template <class T>
    T made() {
        T value{};
        fill(value);
        return value;
    }

private:
    uint8_t count_ = 0;
};

template <class T>
std::string sample_in_hex() {
    std::string hex;
    const Bytes encoded = wire::encode(Filler().made<T>()).flatten();
    for (const char byte : encoded.view()) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
    return hex.empty() ? "-" : hex;
}

// "NAME TYPE BYTES REPLY", with a dash for what it lacks.
template <class Message>
std::string line_for() {
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(typeid(Message).name(), nullptr, nullptr, nullptr), std::free);
    std::string type = "-";
    std::string reply = "-";
    if constexpr (requires { Message::type; }) type = std::to_string(static_cast<int>(Message::type));
    if constexpr (requires { typename Message::Reply; }) reply = sample_in_hex<typename Message::Reply>();
    return fmt::format("{} {} {} {}", name.get() + sizeof "pmix_custom:", type, sample_in_hex<Message>(), reply);
}

template <class List>
void check_pinned(const std::string& file) {
    const std::string path = SOURCE_DIRECTORY "/tests/unit/" + file;
    const std::string text = read_file(path, 1 << 20).value_or("");
    std::string actual;
    List::for_each([&]<class Message>(const Message&) { actual += line_for<Message>() + "\n"; });
    if (actual == text) return;
    fmt::print("{}", actual);
    std::fflush(stdout);
    FAIL("the messages above are not those in {}", path);
}

TEST(the_messages_that_all_releases_share_never_change) {
    check_pinned<StableMessages>(fmt::format("protocol-{}.txt", protocol_version));
}

TEST(every_other_message_changes_only_with_the_dialect) {
    check_pinned<DialectMessages>(fmt::format("dialect-{}.txt", our_dialect));
}

TEST(every_type_of_message_is_in_a_list) {
    // A reply and a refusal carry another message's answer.
    std::multiset<MessageType> listed{MessageType::reply, MessageType::refusal};
    const auto note = [&]<class Message>(const Message&) {
        if constexpr (requires { Message::type; }) listed.insert(Message::type);
    };
    StableMessages::for_each(note);
    DialectMessages::for_each(note);

    const std::string header = MUST(read_file(SOURCE_DIRECTORY "/src/protocol/message_type.h", 1 << 20));
    size_t declared = 0;
    for (const std::string_view line : split(header, "\n")) {
        const auto words = split(line, " ,");
        if (words.size() != 3 || words[1] != "=") continue;
        test::set_context(std::string(line));
        CHECK_EQ(listed.count(MessageType{MUST(parse_number<uint16_t>(words[2]))}), 1);
        ++declared;
    }
    CHECK_EQ(declared, listed.size());
}

}  // namespace
}  // namespace pmix_custom
