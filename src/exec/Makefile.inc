agent_PROGRAMS += pmix-custom-exec
pmix_custom_exec_LDADD = libcore.la
pmix_custom_exec_SOURCES = src/exec/main.cpp
