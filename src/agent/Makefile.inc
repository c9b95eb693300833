agent_PROGRAMS += pmix-custom-agent
# libpmix is to find our accept() before libc's.
pmix_custom_agent_LDFLAGS = $(AM_LDFLAGS) -Wl,--undefined=accept -Wl,--export-dynamic
pmix_custom_agent_LDADD = libpmix_bridge.la libpmi_bridge.la libcore.la
pmix_custom_agent_SOURCES = \
	src/agent/agent.cpp \
	src/agent/agent.h \
	src/agent/directories.cpp \
	src/agent/directories.h \
	src/agent/hook.cpp \
	src/agent/hook.h \
	src/agent/keeper.cpp \
	src/agent/keeper.h \
	src/agent/main.cpp \
	src/agent/peer_network.cpp \
	src/agent/peer_network.h \
	src/agent/process_state.cpp \
	src/agent/process_state.h \
	src/agent/programs.cpp \
	src/agent/programs.h \
	src/agent/root_phase.cpp \
	src/agent/root_phase.h \
	src/agent/services.cpp \
	src/agent/services.h \
	src/agent/slurmd_log.cpp \
	src/agent/slurmd_log.h \
	src/agent/tasks.cpp \
	src/agent/tasks.h \
	src/agent/topology_cache.cpp \
	src/agent/topology_cache.h \
	src/agent/user.cpp \
	src/agent/user.h
