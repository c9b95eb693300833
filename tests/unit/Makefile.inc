check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit
tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_DIRECTORY='"$(abs_top_srcdir)"'
tests_unit_unit_LDADD = libsim.la libcheckmain.la libcoordinator.la libbridges.la libsampler.la libfabriclinks.la \
	libcore.la
nodist_tests_unit_unit_SOURCES = units/tests/unit.cpp
