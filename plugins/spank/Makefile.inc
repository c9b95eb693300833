slurmplugin_LTLIBRARIES += spank_pmix_custom.la
EXTRA_DIST += plugins/spank plugins/companion.h
spank_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
spank_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,--version-script=$(top_srcdir)/plugins/spank/exports.map
spank_pmix_custom_la_LIBADD = libcore.la
nodist_spank_pmix_custom_la_SOURCES = units/plugins/spank.cpp
