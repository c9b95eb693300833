#include "transport/module.h"

#include <dlfcn.h>

#include <cstring>

#include "transport/fabric/start_up.h"

namespace pmix_custom {
namespace {

Result<const TransportModule*> load(const std::string& directory, TransportKind kind) {
    const std::string path = fmt::format("{}/transport_{}.so", directory, to_string(kind));
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
        return fail(Errc::not_found, "{} is missing: pmix_custom was built or installed without {}", path,
                    kind == TransportKind::ucx ? "UCX" : "libfabric");
    }
    // The PSM libraries that libfabric links would take over SIGTERM, and leave a file behind after a crash.
    fabric::ScopedEnvironment environment;
    environment.set("IPATH_NO_BACKTRACE", "1");
    environment.set("HFI_NO_BACKTRACE", "1");
    // UCX would warn that we tune transports which are not in use. It reads this variable as it is loaded.
    environment.set_default("UCX_WARN_UNUSED_ENV_VARS", "n");
    // The module is never closed, since the libraries leave threads, hooks and exit handlers behind.
    void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (handle == nullptr) return fail("{}", dlerror());

    const auto* module = static_cast<const TransportModule*>(dlsym(handle, "pmix_custom_transport"));
    if (module == nullptr) return fail("{} is not one of our modules", path);
    if (std::strcmp(module->release, PACKAGE_VERSION) != 0) {
        return fail(Errc::unsupported, "{} is from release {}, not {}", path, module->release, PACKAGE_VERSION);
    }
    return module;
}

}  // namespace

Result<std::unique_ptr<Transport>> open_transport_module(const std::string& directory,
                                                         const TransportRequest& request) {
    const TransportKind kind = request.settings.transport;
    const auto module = load(directory, kind);
    auto transport = module ? (*module)->open(request) : failure_of(module);
    if (transport) return transport;
    return fail(transport.error().code, "can't use the transport {}: {}", to_string(kind), transport.error().message);
}

}  // namespace pmix_custom
