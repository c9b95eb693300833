EXTRA_DIST += tests/cluster

if HAVE_CHECK
include tests/unit/Makefile.inc
include tests/transport/Makefile.inc
include tests/sim/Makefile.inc
endif
include tests/fuzz/Makefile.inc
include tests/scale/Makefile.inc
