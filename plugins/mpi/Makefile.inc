slurmplugin_LTLIBRARIES += mpi_pmix_custom.la
EXTRA_DIST += plugins/mpi
mpi_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
mpi_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,--version-script=$(top_srcdir)/plugins/mpi/exports.map
mpi_pmix_custom_la_LIBADD = libcoordinator.la libcore.la
nodist_mpi_pmix_custom_la_SOURCES = units/plugins/mpi.cpp
