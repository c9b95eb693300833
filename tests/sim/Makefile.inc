check_LTLIBRARIES += libsim.la
nodist_libsim_la_SOURCES = units/tests/sim/world.cpp

check_PROGRAMS += tests/sim/sim
TESTS += tests/sim/sim
tests_sim_sim_LDADD = libsim.la libcheckmain.la libbridges.la libcoordinator.la libcore.la
nodist_tests_sim_sim_SOURCES = units/tests/sim.cpp

EXTRA_PROGRAMS += tests/sim/figures
tests_sim_figures_LDADD = libsim.la libcore.la
tests_sim_figures_SOURCES = tests/scale/figures.cpp

EXTRA_PROGRAMS += tests/scale/huge_failure
tests_scale_huge_failure_LDADD = libsim.la libcoordinator.la libcore.la
tests_scale_huge_failure_SOURCES = tests/scale/huge_failure.cpp tests/sim/huge_step.cpp
