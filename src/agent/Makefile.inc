agent_PROGRAMS += pmix-custom-agent
# libpmix is to find our accept() before libc's.
pmix_custom_agent_LDFLAGS = $(AM_LDFLAGS) -Wl,--undefined=accept -Wl,--export-dynamic
pmix_custom_agent_LDADD = libpmix_bridge.la libpmi_bridge.la libcore.la
pmix_custom_agent_SOURCES = \
