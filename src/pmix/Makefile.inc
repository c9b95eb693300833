noinst_LTLIBRARIES += libpmix_bridge.la
libpmix_bridge_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS) $(HWLOC_CFLAGS)
libpmix_bridge_la_LIBADD = $(PMIX_LIBS) $(HWLOC_LIBS)
libpmix_bridge_la_SOURCES = \
