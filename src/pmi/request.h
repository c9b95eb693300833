// The meaning of a command. Where PMI-1 and PMI-2 spell one thing in two ways, the difference ends here.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pmi/command.h"
#include "protocol/services.h"

namespace pmix_custom::pmi {

using Pairs = std::map<std::string, std::string>;

namespace request {

struct Dialled {};  // PMI-1's first words on a port
struct Init {
    int version = 0;
};
struct Introduce {};  // PMI-2's second step of init
struct Finalize {};
struct Abort {
    int code = 0;
    std::string text;
};

struct GetLimits {};
struct GetAppNumber {};
struct GetUniverseSize {};
struct GetJobName {};
struct GetJobAttribute {
    std::string key;
};

struct Put {
    std::string key;
    std::string value;
};
struct Get {
    std::string key;
};
struct Barrier {};

struct PutNodeAttribute {
    std::string key;
    std::string value;
};
struct GetNodeAttribute {
    std::string key;
    bool wait = false;
};

// What the rank shows to each of its neighbours.
struct Ring {
    std::string left;
    std::string right;
};

struct Publish {
    std::string name;
    std::string port;
};
struct Lookup {
    std::string name;
};
struct Unpublish {
    std::string name;
};

struct Spawn {
    std::vector<Program> programs;
    Pairs preput;  // what the children are to find in their key-value space
};

// Well formed, but to be answered with an error.
struct Refused {
    Error reason;
};

}  // namespace request

struct Request {
    std::variant<request::Dialled, request::Init, request::Introduce, request::Finalize, request::Abort,
                 request::GetLimits, request::GetAppNumber, request::GetUniverseSize, request::GetJobName,
                 request::GetJobAttribute, request::Put, request::Get, request::Barrier, request::PutNodeAttribute,
                 request::GetNodeAttribute, request::Ring, request::Publish, request::Lookup, request::Unpublish,
                 request::Spawn, request::Refused>
        body;

    // How every reply to it begins.
    Command reply;
};

// Fails for a command that no client would send, and that therefore has no answer.
Result<Request> interpret(const Command& command);

}  // namespace pmix_custom::pmi
