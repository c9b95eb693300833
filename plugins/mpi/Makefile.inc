slurmplugin_LTLIBRARIES += mpi_pmix_custom.la
EXTRA_DIST += plugins/mpi/exports.map
mpi_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
mpi_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,--version-script=$(top_srcdir)/plugins/mpi/exports.map
mpi_pmix_custom_la_LIBADD = libcoordinator.la libcore.la
mpi_pmix_custom_la_SOURCES = \
	plugins/mpi/agent_process.cpp \
	plugins/mpi/agent_process.h \
	plugins/mpi/plugin.cpp \
	plugins/mpi/site_config.cpp \
	plugins/mpi/site_config.h \
	plugins/mpi/slurm_private.h \
	plugins/mpi/slurm_support.cpp \
	plugins/mpi/slurm_support.h \
	plugins/mpi/srun_step.cpp \
	plugins/mpi/srun_step.h \
	plugins/mpi/stepd_step.cpp \
	plugins/mpi/stepd_step.h
