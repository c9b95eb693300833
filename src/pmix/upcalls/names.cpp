// Publish, lookup and unpublish.
#include <algorithm>

#include "base/process.h"
#include "pmix/bridge.h"
#include "protocol/services.h"
#include "quirks/open_mpi.h"

namespace pmix_custom::pmix {
namespace {

using service::Persistence;
using service::Scope;

Scope scope_in(const InfoView& directives) {
    switch (directives.number(PMIX_RANGE).value_or(PMIX_RANGE_SESSION)) {
        case PMIX_RANGE_PROC_LOCAL:
            return Scope::process;
        case PMIX_RANGE_LOCAL:
            return Scope::node;
        case PMIX_RANGE_NAMESPACE:
            return Scope::step;
        default:
            return Scope::job;
    }
}

Persistence persistence_in(const InfoView& directives) {
    const int64_t asked = directives.number(PMIX_PERSISTENCE).value_or(PMIX_PERSIST_APP);
    if (asked == PMIX_PERSIST_FIRST_READ) return Persistence::first_read;
    return asked == PMIX_PERSIST_PROC ? Persistence::process : Persistence::step;
}

// Text stays text, so that a PMI client can read it.
Result<service::PublishedValue> value_to_publish(const pmix_info_t& item) {
    if (item.value.type == PMIX_STRING && item.value.data.string != nullptr) {
        return service::PublishedValue{true, Bytes(item.value.data.string)};
    }
    return InfoList().add(item).pack().map([](const Bytes& packed) { return service::PublishedValue{false, packed}; });
}

template <class Request>
pmix_status_t ask_coordinator(Request request, pmix_op_cbfunc_t callback, void* context) {
    return on_loop([=, request = std::move(request)] {
        node().ask_coordinator(request,
                               [=](const Result<Empty>& reply) { complete(callback, context, status_of(reply)); });
    });
}

pmix_status_t publish(const pmix_proc_t* proc, const pmix_info_t* info, size_t count, pmix_op_cbfunc_t callback,
                      void* context) {
    return upcall([&] {
        const InfoView items(info, count);
        service::Publish request{proc->rank, scope_in(items), persistence_in(items), {}};
        for (const pmix_info_t& item : items) {
            // The directives share the array, under the keys that the standard reserves.
            if (key_of(item).starts_with("pmix.")) {
                if (InfoView(&item, 1).requires_more_than({PMIX_RANGE, PMIX_PERSISTENCE}))
                    return PMIX_ERR_NOT_SUPPORTED;
                continue;
            }
            const auto value = value_to_publish(item);
            if (!value) return status_of(value);
            request.entries.emplace(key_of(item), *value);
        }
        return ask_coordinator(std::move(request), callback, context);
    });
}

pmix_status_t unpublish(const pmix_proc_t* proc, char** keys, const pmix_info_t* /*info*/, size_t /*count*/,
                        pmix_op_cbfunc_t callback, void* context) {
    return upcall([&] { return ask_coordinator(service::Unpublish{proc->rank, strings_of(keys)}, callback, context); });
}

// On libpmix's thread, which copies the values before it returns.
void deliver(const Result<std::vector<service::Found>>& found, pmix_lookup_cbfunc_t callback, void* context) {
    if (!found) return callback(status_of(found), nullptr, 0, context);
    InfoList values;
    std::vector<pmix_pdata_t> names;
    for (const service::Found& name : *found) {
        if (name.value.is_text) {
            values.add_text(name.key.c_str(), std::string(name.value.content.view()));
        } else if (const auto packed = InfoList::unpack(name.value.content); packed && packed->size() == 1) {
            values.add(*packed->view().begin());
        } else {
            return callback(PMIX_ERR_UNPACK_FAILURE, nullptr, 0, context);
        }
        pmix_pdata_t& entry = names.emplace_back();
        entry.proc = proc_of(name.publisher);
        name.key.copy(entry.key, PMIX_MAX_KEYLEN);
        entry.value = values.data()[values.size() - 1].value;
    }
    callback(PMIX_SUCCESS, names.data(), names.size(), context);
}

// Open MPI would wait 10 minutes for the other job. The lookup still gets a moment, in case a later release of Open MPI
// names its ports in another way.
void look_up(service::Lookup request, const Callback<std::vector<service::Found>>& done) {
    constexpr uint32_t moment_seconds = 3;
    if (request.keys.size() != 1 || !open_mpi::is_port_of_another_job(request.keys.front(), own_step().id))
        return node().look_up(request, done);
    request.wait_seconds = std::min(request.wait_seconds, moment_seconds);
    node().look_up(request, [done, rank = request.seeker.rank](const auto& found) {
        if (found) return done(found);
        node().uplink.tell(control::Notice{
            fmt::format("{} has tried to connect to a port of another job, and jobs can't connect to each other. Start "
                        "both programs as steps of one job.",
                        own_step().layout.describe(rank)),
            control::Notice::Kind::other_job});
        done(found);
    });
}

pmix_status_t lookup(const pmix_proc_t* proc, char** keys, const pmix_info_t* info, size_t count,
                     pmix_lookup_cbfunc_t callback, void* context) {
    return upcall([&] {
        const Step& step = own_step();
        const InfoView directives(info, count);
        if (directives.requires_more_than({PMIX_WAIT, PMIX_TIMEOUT})) return PMIX_ERR_NOT_SUPPORTED;
        // The range is not passed on, because Open MPI 5's MPI_Lookup_name gives an uninitialised one.
        service::Lookup request{{step.id, proc->rank}, step.node_name(), strings_of(keys), 0, 0, {}};
        // PMIX_WAIT is how many keys to wait for, where 0 is all. Open MPI gives it as a flag.
        const auto wait = directives.flag(PMIX_WAIT) ? 0 : directives.number(PMIX_WAIT);
        const std::chrono::seconds limit = wait ? timeout_in(directives).value_or(step.settings.timeout) : 0s;
        if (wait)
            request.wait_for =
                static_cast<uint32_t>(*wait > 0 ? std::min<size_t>(*wait, request.keys.size()) : request.keys.size());
        request.wait_seconds = static_cast<uint32_t>(limit.count());
        return on_loop([=] {
            look_up(request,
                    [=](const auto& found) { on_progress_thread([=] { deliver(found, callback, context); }); });
        });
    });
}

}  // namespace

void serve_names(pmix_server_module_t& module) {
    module.publish = publish;
    module.lookup = lookup;
    module.unpublish = unpublish;
}

}  // namespace pmix_custom::pmix
