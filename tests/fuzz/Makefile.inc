# Only `run` builds these, with clang. Each is one source file, the simulated clock and the product's libraries.
tests/fuzz/%: tests/fuzz/%.cpp tests/sim/world/scheduler.cpp libcoordinator.la libbridges.la libcore.la
	$(AM_V_CXXLD)$(MKDIR_P) $(@D) && $(CXXLINK) $(DEFS) $(AM_CPPFLAGS) -fsanitize=fuzzer $^

tests/fuzz/get_request: tests/fuzz/get_request.cpp src/pmix/workarounds/packing.cpp src/pmix/info.cpp libcore.la
	$(AM_V_CXXLD)$(MKDIR_P) $(@D) && \
		$(CXXLINK) $(DEFS) $(AM_CPPFLAGS) $(PMIX_CFLAGS) -fsanitize=fuzzer $^ $(PMIX_LIBS)
