// A PMI session on a real socket, with a test for a client.
#include <sys/socket.h>

#include <array>

#include "pmi/channel.h"
#include "pmi/session.h"
#include "pmi/socket_channel.h"
#include "support/check.h"

namespace pmix_custom::pmi {
namespace {

struct Bench {
    Bench() {
        std::array<int, 2> ends{};
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
        client.reset(ends[1]);
        const auto on_request = [this](const Request&, const Reply& reply) {
            replies.push_back(reply);
            if (answer) reply.give(&*answer);
        };
        const auto on_fault = [this](const Error& reason) { faults.push_back(reason.message); };
        session = std::make_unique<Session>(std::make_unique<SocketChannel>(*loop, Fd(ends[0])),
                                            Session::Handlers{on_request, on_fault, [this] { ++closings; }});
    }

    // Lets the session read or write once.
    void turn() const {
        const auto timer = loop->timer([&] { loop->stop(); });
        timer->start(1ms);
        MUST(loop->run());
    }

    void say(std::string_view text) const {
        MUST(write_all(client, text));
        turn();
    }

    std::string heard() const {
        std::string text(1U << 20U, '\0');
        text.resize(std::max<ssize_t>(0, recv(client.get(), text.data(), text.size(), MSG_DONTWAIT)));
        return text;
    }

    std::unique_ptr<EventLoop> loop = MUST(EventLoop::create());
    Fd client;
    std::unique_ptr<Session> session;
    std::optional<std::string> answer;
    std::vector<Reply> replies;
    std::vector<std::string> faults;
    int closings = 0;
};

TEST(each_protocol_has_its_own_words_for_found_missing_and_refused) {
    Bench bench;
    bench.say("cmd=get key=a\ncmd=get key=b\ncmd=get key=c\n");
    for (int i = 0; i < 3; ++i) bench.say("18    cmd=kvs-get;key=a;");
    CHECK_EQ(bench.replies.size(), 6);
    CHECK_EQ(bench.session->sender(), getpid());
    const std::string value = "v";
    for (const size_t first : {0, 3}) {
        bench.replies[first].give(&value);
        bench.replies[first + 1].give(nullptr);
        bench.replies[first + 2].refuse({Errc::failed, "no; not\nnow"});
    }
    CHECK_EQ(bench.heard(),
             "cmd=get_result rc=0 value=v\n"
             "cmd=get_result rc=-1 msg=no_such_key\n"
             "cmd=get_result rc=-1 msg=no;_not\\nnow\n"
             "45    cmd=kvs-get-response;rc=0;value=v;found=TRUE;"
             "38    cmd=kvs-get-response;rc=0;found=FALSE;"
             "47    cmd=kvs-get-response;rc=-1;errmsg=no_ not\\nnow;");
}

TEST(a_value_that_the_protocol_cannot_carry_becomes_a_refusal) {
    Bench bench;
    bench.answer = "two\nlines";
    bench.say("cmd=get key=a\n");
    CHECK_EQ(bench.heard(), "cmd=get_result rc=-1 msg=the_value_has_a_character_that_PMI_can't_carry\n");
}

TEST(a_fault_is_told_once_and_silences_the_session) {
    Bench bench;
    bench.say("cmd=barrier_in\nnonsense\nmore nonsense\ncmd=barrier_in\n");
    CHECK_EQ(bench.faults.size(), 1);
    CHECK_EQ(bench.replies.size(), 1);
    bench.replies[0].succeed();
    CHECK_EQ(bench.heard(), "");
    CHECK_EQ(bench.closings, 0);
    bench.client.reset();
    bench.turn();
    CHECK_EQ(bench.closings, 1);
}

TEST(a_reply_may_outlive_its_session) {
    Bench bench;
    bench.say("cmd=initack pmiid=2\ncmd=barrier_in\n");
    bench.replies.at(0).assign(2, 4);
    CHECK_EQ(bench.heard(), "cmd=initack\ncmd=set size=4\ncmd=set rank=2\ncmd=set debug=0\n");
    bench.session.reset();
    bench.replies.at(1).succeed();
    CHECK_EQ(bench.heard(), "");
}

TEST(last_words_are_served_and_late_replies_dropped) {
    Bench bench;
    MUST(write_all(bench.client, "cmd=barrier_in\n"));
    bench.client.reset();
    bench.turn();
    bench.turn();
    CHECK_EQ(bench.replies.size(), 1);
    CHECK_EQ(bench.closings, 1);
    bench.replies[0].succeed();
    CHECK(bench.faults.empty());
}

TEST(open_requests_are_bounded) {
    Bench bench;
    for (size_t i = 0; i <= max_open_requests; ++i) bench.say("cmd=barrier_in\n");
    CHECK_EQ(bench.replies.size(), max_open_requests);
    CHECK_EQ(bench.faults, std::vector<std::string>{"it has over 64 requests open"});
}

TEST(replies_wait_for_a_slow_reader_up_to_a_bound) {
    Bench bench;
    bench.answer = std::string(max_value_bytes, 'v');
    std::string questions;
    std::string expected;
    for (int i = 0; i < 240; ++i) {
        questions += "cmd=get key=a\n";
        expected += "cmd=get_result rc=0 value=" + *bench.answer + "\n";
    }
    bench.say(questions);
    std::string heard;
    for (int i = 0; i < 240 && heard.size() < expected.size(); ++i) {
        heard += bench.heard();
        bench.turn();
    }
    CHECK_EQ(heard, expected);
    CHECK(bench.faults.empty());

    for (int i = 0; i < 100 && bench.faults.empty(); ++i) bench.say(questions);
    CHECK_EQ(bench.faults, std::vector<std::string>{"it does not read its replies"});
}

}  // namespace
}  // namespace pmix_custom::pmi
