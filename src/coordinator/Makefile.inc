noinst_LTLIBRARIES += libcoordinator.la
libcoordinator_la_SOURCES = \
