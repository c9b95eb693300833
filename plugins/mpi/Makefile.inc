slurmplugin_LTLIBRARIES += mpi_pmix_custom.la
EXTRA_DIST += plugins/mpi
mpi_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
# It is never unloaded, since a thread that waits for slurmctld, or an exit handler, may outlast Slurm's use of it.
mpi_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,-z,nodelete -Wl,--version-script=$(top_srcdir)/plugins/mpi/exports.map
mpi_pmix_custom_la_LIBADD = libcoordinator.la libcore.la
nodist_mpi_pmix_custom_la_SOURCES = units/plugins/mpi.cpp
