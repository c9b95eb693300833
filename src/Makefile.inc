# A folder's unit includes all its .cpp files but main.cpp. Most of a compilation goes into templates, and this pays for
# them once a unit. So a name in an unnamed namespace must be unique in its unit.
units/%.cpp: $(srcdir)/%
	$(AM_V_at)$(MKDIR_P) $(@D) && for file in $(sort $(filter-out %/main.cpp,$(wildcard $</*.cpp))); do \
		echo "#include \"$${file#$(srcdir)/}\""; done >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }

# The folders of one layer share a unit. Root's program takes only from the first, which needs no event loop.
in_src = $(patsubst %,units/src/%.cpp,$(1))
units/foundation.cpp: $(call in_src,base linux job quirks inspect protocol)
units/network.cpp: $(call in_src,io transport transport/local transport/relay transport/tcp peer collective node)
units/coordinator.cpp: $(call in_src,coordinator coordinator/failure coordinator/steps coordinator/spawn \
	inspect/srun srun)
units/bridges.cpp: $(call in_src,pmi modex)
units/agent.cpp: $(call in_src,agent agent/tasks inspect/node pmix pmix/upcalls pmix/workarounds)
# These are made before all else, so that make starts on the longest compilations first.
BUILT_SOURCES = units/foundation.cpp units/network.cpp units/coordinator.cpp units/bridges.cpp units/agent.cpp
$(BUILT_SOURCES):
	$(AM_V_at)cat $^ >$@

clean-local:
	rm -rf units

EXTRA_DIST += src

# The layers that need neither Slurm nor libpmix.
noinst_LTLIBRARIES += libcore.la
libcore_la_LIBADD = $(FMT_LIBS) $(EVENT_LIBS) $(SODIUM_LIBS) -ldl
nodist_libcore_la_SOURCES = units/foundation.cpp units/network.cpp

noinst_LTLIBRARIES += libcoordinator.la
nodist_libcoordinator_la_SOURCES = units/coordinator.cpp

# Links over packets and blocks: what the two transport modules share.
noinst_LTLIBRARIES += libfabriclinks.la
nodist_libfabriclinks_la_SOURCES = units/src/transport/fabric.cpp

if HAVE_UCX
module_LTLIBRARIES += transport_ucx.la
transport_ucx_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
transport_ucx_la_LDFLAGS = $(LINK_AS_MODULE)
transport_ucx_la_LIBADD = libfabriclinks.la libcore.la $(UCX_LIBS)
nodist_transport_ucx_la_SOURCES = units/src/transport/ucx.cpp
endif

if HAVE_OFI
noinst_LTLIBRARIES += libofi.la
libofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
libofi_la_LIBADD = $(OFI_LIBS)
nodist_libofi_la_SOURCES = units/src/transport/ofi.cpp

module_LTLIBRARIES += transport_ofi.la
transport_ofi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
transport_ofi_la_LDFLAGS = $(LINK_AS_MODULE) $(call run_paths,$(OFI_LIBS))
transport_ofi_la_LIBADD = libofi.la libfabriclinks.la libcore.la
transport_ofi_la_SOURCES = src/transport/ofi/main.cpp
endif

# The PMI server and the logic of the PMIx bridge, which the simulator runs too.
noinst_LTLIBRARIES += libbridges.la
nodist_libbridges_la_SOURCES = units/bridges.cpp

noinst_LTLIBRARIES += libagent.la
libagent_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS) $(HWLOC_CFLAGS)
libagent_la_LIBADD = $(PMIX_LIBS) $(HWLOC_LIBS)
libagent_la_SOURCES = src/pmix/workarounds/get_hook.c src/pmix/workarounds/internals.c \
	src/pmix/workarounds/collect_leak.c src/pmix/workarounds/lost_clients.c src/pmix/workarounds/store_repairs.c
nodist_libagent_la_SOURCES = units/agent.cpp
# libpmix is to find our accept(), accept4(), recv() and pmix_server_get() before any other.
LINK_AS_AGENT = $(AM_LDFLAGS) -Wl,--undefined=accept -Wl,--export-dynamic $(call run_paths,$(PMIX_LIBS) $(HWLOC_LIBS))

agent_PROGRAMS += pmix-custom-agent
pmix_custom_agent_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
pmix_custom_agent_LDFLAGS = $(LINK_AS_AGENT)
pmix_custom_agent_LDADD = libagent.la libbridges.la libcore.la
pmix_custom_agent_SOURCES = src/agent/main.cpp src/pmix/workarounds/robust_locks.c

# The one program that runs as root.
agent_PROGRAMS += pmix-custom-keeper
pmix_custom_keeper_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
pmix_custom_keeper_LDFLAGS = $(AM_LDFLAGS) $(call run_paths,$(HWLOC_LIBS))
pmix_custom_keeper_LDADD = libcore.la $(HWLOC_LIBS)
pmix_custom_keeper_SOURCES = src/keeper/main.cpp
nodist_pmix_custom_keeper_SOURCES = units/src/keeper.cpp

agent_PROGRAMS += pmix-custom-exec
pmix_custom_exec_LDADD = libcore.la
pmix_custom_exec_SOURCES = src/exec/main.cpp

noinst_LTLIBRARIES += libsampler.la
libsampler_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBDW_CFLAGS)
libsampler_la_LIBADD = $(LIBDW_LIBS)
nodist_libsampler_la_SOURCES = units/src/inspect/sampler.cpp

agent_PROGRAMS += pmix-custom-sampler
pmix_custom_sampler_LDFLAGS = $(AM_LDFLAGS) $(call run_paths,$(LIBDW_LIBS))
pmix_custom_sampler_LDADD = libsampler.la libcore.la
pmix_custom_sampler_SOURCES = src/inspect/sampler/main.cpp

agent_PROGRAMS += pmix-custom-stand-in
pmix_custom_stand_in_CPPFLAGS = $(PMIX_CFLAGS)
pmix_custom_stand_in_LDFLAGS = $(AM_LDFLAGS) -Wl,--export-dynamic
pmix_custom_stand_in_LDADD = $(PMIX_LIBS)
pmix_custom_stand_in_SOURCES = src/clients/stand_in.c

if HAVE_TOOL
# The tool's PMIx clients are programs of their own, so that it still runs where libpmix is broken.
noinst_LTLIBRARIES += libfindings.la
libfindings_la_SOURCES = src/clients/finding.cpp

agent_PROGRAMS += pmix-custom-probe pmix-custom-wireup
pmix_custom_probe_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
pmix_custom_probe_LDADD = libfindings.la libcore.la $(PMIX_LIBS)
pmix_custom_probe_SOURCES = src/clients/probe.cpp
pmix_custom_wireup_CPPFLAGS = $(PMIX_CFLAGS)
pmix_custom_wireup_LDADD = $(PMIX_LIBS)
pmix_custom_wireup_SOURCES = src/clients/wireup.c

bin_PROGRAMS += pmix-custom
pmix_custom_CPPFLAGS = $(AM_CPPFLAGS) -DBUILT_FOR_SLURM='"$(slurm_version)"' -DTOOL_PATH='"$(bindir)/pmix-custom"' \
	-DCLIENT_DIRECTORY='"$(agentdir)"' -DPLUGIN_DIRECTORY='"$(slurmplugindir)"'
pmix_custom_LDADD = libfindings.la libcore.la
pmix_custom_SOURCES = src/cli/main.cpp
nodist_pmix_custom_SOURCES = units/src/cli.cpp

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/completion/pmix-custom
endif
