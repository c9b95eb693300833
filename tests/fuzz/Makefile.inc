# Only `run` builds these, with clang. Each is one source file, the simulated clock and the product's libraries.
tests/fuzz/%.o: tests/fuzz/%.cpp libcoordinator.la libbridges.la libcore.la
	$(AM_V_CXX)$(MKDIR_P) $(@D) && $(CXXCOMPILE) -c $< -o $@
tests/fuzz/%: tests/fuzz/%.o libsim.la libcoordinator.la libbridges.la libcore.la
	$(AM_V_CXXLD)$(CXXLINK) -fsanitize=fuzzer $^
