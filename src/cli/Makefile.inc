bin_PROGRAMS += pmix-custom
pmix_custom_CPPFLAGS = $(AM_CPPFLAGS) -DBUILT_FOR_SLURM='"$(slurm_version)"' -DTOOL_PATH='"$(bindir)/pmix-custom"' \
	-DCLIENT_DIRECTORY='"$(agentdir)"' -DPLUGIN_DIRECTORY='"$(slurmplugindir)"'
pmix_custom_LDADD = libfindings.la libcoordinator.la libcore.la
pmix_custom_SOURCES = \
	src/cli/bench.cpp \
	src/cli/bench.h \
	src/cli/child.cpp \
	src/cli/child.h \
	src/cli/doctor.cpp \
	src/cli/doctor.h \
	src/cli/held_nodes.cpp \
	src/cli/held_nodes.h \
	src/cli/installation.cpp \
	src/cli/installation.h \
	src/cli/json.cpp \
	src/cli/main.cpp \
	src/cli/output.h \
	src/cli/slurm_commands.cpp \
	src/cli/slurm_commands.h \
	src/cli/status.cpp \
	src/cli/status.h \
	src/cli/step_report.cpp \
	src/cli/step_report.h \
	src/cli/text.cpp

noinst_LTLIBRARIES += libfindings.la
libfindings_la_SOURCES = src/cli/finding.cpp src/cli/finding.h

# The PMIx clients are programs of their own, so that the tool still runs where libpmix is broken.
agent_PROGRAMS += pmix-custom-probe pmix-custom-wireup
pmix_custom_probe_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
pmix_custom_probe_LDADD = libfindings.la libcore.la $(PMIX_LIBS)
pmix_custom_probe_SOURCES = src/cli/probe.cpp
pmix_custom_wireup_CPPFLAGS = $(PMIX_CFLAGS)
pmix_custom_wireup_LDADD = $(PMIX_LIBS)
pmix_custom_wireup_SOURCES = contrib/programs/wireup.c

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/completion/pmix-custom
