#include "base/callbacks.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/wire.h"
#include "linux/cgroup.h"
#include "pmix/workarounds/release.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using namespace std::string_literals;

struct Sample {
    uint8_t small = 0;
    int32_t negative = 0;
    uint64_t large = 0;
    std::string text;
    std::optional<uint16_t> maybe;
    std::vector<Error> records;
    std::map<std::string, bool> flags;
    Bytes blob;

    static auto fields(auto& m) {
        return std::tie(m.small, m.negative, m.large, m.text, m.maybe, m.records, m.flags, m.blob);
    }
};

Bytes encoded_sample() {
    const Sample sample{1, -2, 0x0102030405060708, "a\0b"s, 258, {{Errc::lost, "x"}}, {{"k", true}}, Bytes("zz")};
    return wire::encode(sample).flatten();
}

TEST(the_wire_format_is_big_endian_with_counts_first) {
    CHECK_EQ(encoded_sample().view(),
             "\x31\x01\xff\xff\xff\xfe\x01\x02\x03\x04\x05\x06\x07\x08"
             "\0\0\0\3a\0b\1\1\2\0\0\0\1\3\0\0\0\1x\0\0\0\1\0\0\0\1k\1\0\0\0\2zz"s);
}

TEST(a_record_survives_the_wire) {
    const Sample sample = MUST(wire::decode<Sample>(encoded_sample()));
    CHECK_EQ(sample.negative, -2);
    CHECK_EQ(sample.text, "a\0b"s);
    CHECK_EQ(sample.records.at(0).code, Errc::lost);
    CHECK_EQ(wire::encode(sample).flatten(), encoded_sample());
}

TEST(a_message_cut_short_or_overlong_is_malformed) {
    const Bytes whole = encoded_sample();
    for (size_t size = 0; size < whole.size(); ++size) {
        CHECK_EQ(ERROR_OF(wire::decode<Sample>(whole.slice(0, size))).code, Errc::malformed);
    }
    CHECK(!wire::decode<Sample>(Bytes(std::string(whole.view()) + '\0')));
}

struct Early {
    uint8_t number = 0;
    Bytes blob;

    static auto fields(auto& m) { return std::tie(m.number, m.blob); }
};

struct Late {
    uint8_t number = 0;
    Bytes blob;
    std::vector<uint16_t> list = {7};
    std::optional<Early> inner = Early{8, {}};

    static auto fields(auto& m) { return std::tie(m.number, m.blob, m.list, m.inner); }
};

// The sizes lie on both sides of those from which a length is long, and a payload is shared.
TEST(unknown_fields_are_skipped_and_missing_ones_take_their_defaults) {
    for (const size_t size : {0, 230, 249, 250, 251, 2047, 2048, 70'000}) {
        test::set_context(std::to_string(size));
        const Bytes blob(std::string(size, 'x'));
        const Rope grown = wire::encode(std::vector<Late>{{1, blob, {5, 6}, Early{9, blob}}, {2, blob, {}, {}}});
        const auto early = MUST(wire::decode<std::vector<Early>>(grown));
        CHECK(early.size() == 2 && early[0].blob == blob && early[1].number == 2 && early[1].blob == blob);

        const auto same = MUST(wire::decode<std::vector<Late>>(grown));
        CHECK(same.at(0).list == std::vector<uint16_t>{5, 6} && same[0].inner && same[0].inner->blob == blob);
        CHECK(same.at(1).list.empty() && !same[1].inner);

        const Late late = MUST(wire::decode<std::vector<Late>>(wire::encode(early))).at(1);
        CHECK(late.number == 2 && late.blob == blob && late.list.at(0) == 7 && late.inner && late.inner->number == 8);
    }
}

TEST(a_field_must_end_within_its_record) {
    CHECK(wire::decode<std::vector<Early>>(Bytes("\0\0\0\2\6\1\0\0\0\1x\0"s)));
    CHECK(!wire::decode<std::vector<Early>>(Bytes("\0\0\0\2\6\1\0\0\0\2x\0"s)));
    CHECK(!wire::decode<Early>(Bytes("\3\1\0\0"s)));
    CHECK(!wire::decode<Early>(Bytes("\xff\xff\xff\xff\xff\1"s)));
}

TEST(a_payload_can_grow_unless_it_is_a_fixed_record) {
    const Rope grown = wire::encode_payload(Early{5, Bytes("x")});
    CHECK_EQ(grown.flatten().view(), "\5\0\0\0\1x"s);
    CHECK_EQ(MUST(wire::decode_payload<uint8_t>(grown)), 5);
    CHECK_EQ(MUST(wire::decode_payload<Early>(wire::encode_payload(uint8_t{5}))).number, 5);
    CHECK_EQ(MUST(wire::decode_payload<Error>(grown)).message, "x");
    CHECK(!wire::decode_payload<Error>(wire::encode_payload(Late{5, Bytes("x")})));
    CHECK(!wire::decode_payload<Error>(Bytes("\5"s)));
}

TEST(empty_records_do_not_stand_for_much_memory) {
    wire::Reader reader(Bytes("\0\1\0\0"s + std::string(65536, '\0')));
    CHECK_LE(reader.read<std::vector<Sample>>().size() * sizeof(Sample), wire::Reader::max_expansion * 65540);
    CHECK(!reader.good());
}

TEST(nothing_is_allocated_on_the_word_of_a_count) {
    wire::Reader reader(Bytes("\xff\xff\xff\xff\0\0\0\0\0\0\0\1"s));
    CHECK_LE(reader.read<std::vector<uint64_t>>().capacity(), 4);
    CHECK(!reader.good());
}

TEST(large_payloads_are_shared_in_both_directions) {
    const Bytes large(std::string(100'000, 'x'));
    const Rope encoded = wire::encode(large);
    CHECK(encoded.parts().back().data() == large.data());
    const Bytes flat = encoded.flatten();
    CHECK(MUST(wire::decode<Bytes>(flat)).data() == flat.data() + 4);
}

TEST(a_rope_keeps_order_and_no_empty_part) {
    Rope rope(Bytes("ab"));
    rope.append(Bytes());
    rope.append(Bytes("xcdx").slice(1, 2));
    CHECK_EQ(rope.parts().size(), 2);
    CHECK_EQ(rope.flatten().view(), "abcd");
    CHECK(Rope().flatten().empty());
}

TEST(foreign_text_becomes_one_harmless_line) {
    CHECK_EQ(printable("größe 100% {} \U0001f600"), "größe 100% {} \U0001f600");
    CHECK_EQ(printable("a\nb\r\x1b[2J\0\x7f"s), "a\\nb\\x0d\\x1b[2J\\x00\\x7f");
    CHECK_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");                             // a C1 control
    CHECK_EQ(printable("\xc0\x8a\xe0\x80\x8a"), "\\xc0\\x8a\\xe0\\x80\\x8a");  // overlong line feeds
    CHECK_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");                    // a surrogate
    CHECK_EQ(printable("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");           // beyond Unicode
    CHECK_EQ(printable("\xe2\x82"), "\\xe2\\x82");
    CHECK_EQ(printable("abcdef", 3), "abc...");
    CHECK_EQ(printable("abc", 3), "abc");
}

TEST(text_is_split_joined_and_trimmed) {
    CHECK_EQ(split(",a,, b ,", ", "), std::vector<std::string_view>{"a", "b"});
    CHECK_EQ(join({"", "a", "b"}, "+"), "+a+b");
    CHECK_EQ(trim(" \ta b\r\n"), "a b");
    CHECK_EQ(trim(" "), "");
    CHECK(equal_ignoring_case("YeS", "yEs") && !equal_ignoring_case("yes", "ye"));
    CHECK_EQ(list_some({"a", "b"}, 2), "a, b");
    CHECK_EQ(list_some({"a", "b"}, 9), "a, b and 7 more");
}

TEST(a_number_is_the_whole_text_and_fits) {
    CHECK_EQ(parse_number<uint8_t>("255"), 255);
    CHECK_EQ(parse_number<int>("-7"), -7);
    for (const char* bad : {"", "256", "-1", "+1", " 1", "1 ", "0x1", "1.0"}) CHECK(!parse_number<uint8_t>(bad));
}

TEST(the_proof_is_hmac_sha512_256) {
    // RFC 4231, test case 1. HMAC pads a short key with zeroes.
    crypto::Secret secret{};
    std::fill_n(secret.begin(), 20, 0x0b);
    std::string hex;
    for (const uint8_t octet : crypto::prove(secret, "Hi There")) hex += fmt::format("{:02x}", octet);
    CHECK_EQ(hex, "87aa7cdea5ef619d4ff0b4241a1d6cb02379f4e2ce4ec2787ad0b30545e17cde");
}

TEST(a_proof_holds_for_one_secret_and_one_statement) {
    const crypto::Secret secret = crypto::random_secret();
    const crypto::Proof proof = crypto::prove(secret, "this");
    CHECK(crypto::verify(secret, "this", proof));
    CHECK(!crypto::verify(secret, "that", proof));
    CHECK(!crypto::verify(crypto::random_secret(), "this", proof));
    CHECK(crypto::random_nonce() != crypto::random_nonce());
}

TEST(base64_is_safe_in_an_environment_variable) {
    CHECK_EQ(crypto::to_base64("\xfb\xff"), "-_8");
    for (std::string bytes; bytes.size() < 70; bytes += static_cast<char>(bytes.size() * 37)) {
        CHECK_EQ(MUST(crypto::from_base64(crypto::to_base64(bytes))), bytes);
    }
    for (const char* bad : {"a", "ab=", "ab cd", "+/8", "abc\xff"}) CHECK(!crypto::from_base64(bad));
}

TEST(reading_a_file_is_bounded) {
    CHECK_EQ(MUST(read_file("/dev/null", 0)), "");
    CHECK_EQ(ERROR_OF(read_file("/dev/zero", 10'000)).code, Errc::too_large);
    CHECK_EQ(ERROR_OF(read_file("/no/such", 10)).message, "/no/such: No such file or directory");
}

TEST(libpmix_releases_share_internals_only_within_known_ranges) {
    CHECK(pmix::have_same_internals("4.2.2rc2", "4.2.9"));
    CHECK(pmix::have_same_internals("5.0.11", "5.0.7a1"));
    CHECK(pmix::have_same_internals("7.0.0rc1", "7.0.0rc1"));
    CHECK(!pmix::have_same_internals("7.0.0rc1", "7.0.0"));
    CHECK(!pmix::have_same_internals("5.0.1", "5.0.2"));
    CHECK(!pmix::have_same_internals("5.0.11", "5.0.12"));
    CHECK(!pmix::have_same_internals("5.0.8", "6.1.0"));
    CHECK(!pmix::have_same_internals("4.2.2", "unknown"));
}

TEST(a_guarded_action_dies_with_its_owner) {
    int sum = 0;
    auto owner = std::make_unique<Lifetime>();
    auto add = owner->guard([&](int more) { sum += more; });
    add(1);
    owner.reset();
    add(10);
    CHECK_EQ(sum, 1);
}

TEST(a_throttle_admits_a_logarithm_of_its_events) {
    log::Throttle throttle;
    int admitted = 0;
    for (int i = 0; i < 1'000'000; ++i) admitted += throttle.admit() ? 1 : 0;
    CHECK_EQ(admitted, 4 + 17);  // 1 to 4, then 8 to 524288
}

TEST(a_cgroup_is_found_wherever_it_is_mounted) {
    const auto find = [](std::string_view memberships, std::string_view mount) {
        const auto cgroup =
            Cgroup::find(memberships, fmt::format("1 0 8:1 / / rw - ext4 /dev/a rw\n{}\n", mount), "memory");
        return cgroup ? cgroup->directory.native() : "none";
    };
    CHECK_EQ(find("0::/job\n", "2 1 0:2 / /sys/fs/cgroup rw shared:1 - cgroup2 cgroup2 rw"), "/sys/fs/cgroup/job");
    CHECK_EQ(find("0::/pod/a:b\n", "2 1 0:2 /pod /cg rw - cgroup2 cgroup2 rw"), "/cg/a:b");
    CHECK_EQ(find("0::/pod2/job\n", "2 1 0:2 /pod /cg rw - cgroup2 cgroup2 rw"), "none");
    CHECK_EQ(find("3:cpu,memory:/job\n0::/\n", "2 1 0:2 / /cg/both rw - cgroup cgroup rw,cpu,memory"), "/cg/both/job");
    CHECK_EQ(find("3:memory:/job\n0::/\n", "2 1 0:2 / /cg rw - cgroup2 cgroup2 rw"), "none");
}

}  // namespace
}  // namespace pmix_custom
