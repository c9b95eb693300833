slurmplugin_LTLIBRARIES += mpi_pmix_custom.la
EXTRA_DIST += plugins/mpi
mpi_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS) -DKEEPER_PATH='"$(agentdir)/pmix-custom-keeper"'
# It is never unloaded, since a thread that waits for slurmctld, or an exit handler, may outlast Slurm's use of it.
mpi_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,-z,nodelete -Wl,--version-script=$(top_srcdir)/plugins/mpi/exports.map
mpi_pmix_custom_la_LIBADD = libcoordinator.la libcore.la
nodist_mpi_pmix_custom_la_SOURCES = units/plugins/mpi.cpp

# Slurm finds a plugin by its file's name. So with this folder first in PluginDir, --mpi=pmix means us.
install-data-local:
	$(MKDIR_P) $(DESTDIR)$(slurmplugindir)/as-pmix
	ln -sf ../mpi_pmix_custom.so $(DESTDIR)$(slurmplugindir)/as-pmix/mpi_pmix.so
