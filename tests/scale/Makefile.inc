# Benchmarks; see doc/performance.md and doc/dev/measurements.md.
EXTRA_LTLIBRARIES = liblone_agent.la
CLEANFILES += liblone_agent.la
liblone_agent_la_SOURCES = tests/scale/lone_agent.cpp
liblone_agent_la_LIBADD = libcoordinator.la libcore.la $(PMIX_LIBS)

EXTRA_PROGRAMS += tests/scale/registration tests/scale/huge_step
tests_scale_registration_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
tests_scale_registration_LDADD = liblone_agent.la
tests_scale_registration_SOURCES = tests/scale/registration.cpp
tests_scale_huge_step_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
tests_scale_huge_step_LDADD = liblone_agent.la
tests_scale_huge_step_SOURCES = tests/scale/huge_step.cpp tests/scale/played_nodes.cpp tests/scale/wire_up.cpp
