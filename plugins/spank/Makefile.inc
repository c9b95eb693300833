slurmplugin_LTLIBRARIES += spank_pmix_custom.la
EXTRA_DIST += plugins/spank plugins/companion.h
spank_pmix_custom_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
spank_pmix_custom_la_LDFLAGS = $(LINK_AS_MODULE) -Wl,--version-script=$(top_srcdir)/plugins/spank/exports.map
spank_pmix_custom_la_LIBADD = libcore.la
nodist_spank_pmix_custom_la_SOURCES = units/plugins/spank.cpp

pkgdata_DATA = plugstack.conf
CLEANFILES += plugstack.conf
plugstack.conf: Makefile
	$(AM_V_GEN)echo 'optional $(slurmplugindir)/spank_pmix_custom.so' >$@
