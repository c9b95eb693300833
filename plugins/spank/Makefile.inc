slurmplugin_LTLIBRARIES += spank_pmix_custom.la
EXTRA_DIST += plugins/spank/exports.map
spank_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
spank_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,--version-script=$(top_srcdir)/plugins/spank/exports.map
spank_pmix_custom_la_LIBADD = libcore.la
spank_pmix_custom_la_SOURCES = plugins/spank/options.cpp
