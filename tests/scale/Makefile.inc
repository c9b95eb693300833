# A benchmark; see doc/performance.md. `make check` builds it, so that it can't rot.
check_PROGRAMS += tests/scale/registration
tests_scale_registration_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
tests_scale_registration_LDADD = libcoordinator.la libcore.la $(PMIX_LIBS)
tests_scale_registration_SOURCES = tests/scale/registration.cpp
