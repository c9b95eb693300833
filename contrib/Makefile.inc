EXTRA_DIST += contrib
include contrib/p2p/Makefile.inc
