EXTRA_DIST += tests

if HAVE_CHECK
# A test program of any folder includes support/check.h and links this.
check_LTLIBRARIES += libcheckmain.la
libcheckmain_la_SOURCES = tests/support/check.cpp
libcheckmain_la_LIBADD = $(CHECK_LIBS)

include tests/unit/Makefile.inc
include tests/threads/Makefile.inc
include tests/transport/Makefile.inc
include tests/sim/Makefile.inc
endif

# What check-TESTS runs.
.PHONY: test-programs
test-programs: $(TESTS)

# The benchmarks. `make check` builds them, so that they can't rot, and check-TESTS does not.
check-local: $(EXTRA_PROGRAMS)
CLEANFILES += $(EXTRA_PROGRAMS)

include tests/fuzz/Makefile.inc
include tests/scale/Makefile.inc
