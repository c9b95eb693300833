#include "outer_step.h"

#include <unistd.h>

#include <cstdlib>

#include "job/environment.h"

namespace pmix_custom {

void clear_outer_step() noexcept {
    for (const std::string& name : inherited_from_us(environment_of(environ))) unsetenv(name.c_str());
}

}  // namespace pmix_custom
