# Only `run` builds these, with clang. Each is one source file, the simulated clock and the product's libraries.
# The precompiled header is left out, since it was made without -fsanitize=fuzzer.
tests/fuzz/%: tests/fuzz/%.cpp tests/sim/world/scheduler.cpp libcoordinator.la libbridges.la libcore.la
	$(AM_V_CXXLD)$(MKDIR_P) $(@D) && $(filter-out $(PRECOMPILED),$(CXXLINK)) $(DEFS) $(AM_CPPFLAGS) -fsanitize=fuzzer $^
