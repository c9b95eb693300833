# contrib/bench-p2p's program.
EXTRA_PROGRAMS += contrib/p2p/p2p
contrib_p2p_p2p_LDADD = libcore.la
contrib_p2p_p2p_SOURCES = \
	contrib/p2p/over_link.cpp \
	contrib/p2p/over_socket.cpp \
	contrib/p2p/p2p.cpp \
	contrib/p2p/trial.h
