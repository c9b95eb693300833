check_PROGRAMS += tests/transport/contract
tests_transport_contract_CPPFLAGS = $(AM_CPPFLAGS)
tests_transport_contract_LDADD = libcheckmain.la libfabriclinks.la libcore.la
nodist_tests_transport_contract_SOURCES = units/tests/transport.cpp

if HAVE_OFI
tests_transport_contract_CPPFLAGS += -DHAVE_OFI $(OFI_CFLAGS)
tests_transport_contract_LDADD += libofi.la
endif

# One test for each transport, so that each passes, fails or is skipped by itself.
contract_runs = \
	tests/transport/contract-tcp \
	tests/transport/contract-relay \
	tests/transport/contract-ucx \
	tests/transport/contract-ofi \
	tests/transport/contract-ofi-strict \
	tests/transport/contract-shuffled
TESTS += $(contract_runs)
CLEANFILES += $(contract_runs)
EXTRA_DIST += tests/transport/run-contract

$(contract_runs): tests/transport/contract$(EXEEXT) $(module_LTLIBRARIES)
	$(AM_V_GEN)name=$@; printf '#!/bin/sh\nexec "%s" %s "$$@"\n' \
		'$(abs_top_srcdir)/tests/transport/run-contract' "$${name##*/contract-}" >$@ && chmod +x $@
