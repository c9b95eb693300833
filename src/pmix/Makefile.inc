noinst_LTLIBRARIES += libpmix_bridge.la
libpmix_bridge_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS) $(HWLOC_CFLAGS)
libpmix_bridge_la_LIBADD = $(PMIX_LIBS) $(HWLOC_LIBS)
libpmix_bridge_la_SOURCES = \
	src/pmix/bridge.cpp \
	src/pmix/bridge.h \
	src/pmix/client_gate.cpp \
	src/pmix/client_gate.h \
	src/pmix/connect.cpp \
	src/pmix/direct_modex.cpp \
	src/pmix/events.cpp \
	src/pmix/fence.cpp \
	src/pmix/gathering.cpp \
	src/pmix/gathering.h \
	src/pmix/groups.cpp \
	src/pmix/info.cpp \
	src/pmix/info.h \
	src/pmix/internals.c \
	src/pmix/internals.h \
	src/pmix/job_control.cpp \
	src/pmix/lifecycle.cpp \
	src/pmix/local_waits.cpp \
	src/pmix/logging.cpp \
	src/pmix/names.cpp \
	src/pmix/other_steps.cpp \
	src/pmix/other_steps.h \
	src/pmix/queries.cpp \
	src/pmix/registration.cpp \
	src/pmix/registration.h \
	src/pmix/server.cpp \
	src/pmix/server.h \
	src/pmix/spawn.cpp \
	src/pmix/topology.cpp \
	src/pmix/topology.h
