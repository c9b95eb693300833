EXTRA_DIST += tests/cluster

if HAVE_CHECK
include tests/unit/Makefile.inc
endif
