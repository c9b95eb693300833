dist_man_MANS = doc/man/mpi_pmix_custom.8
if HAVE_TOOL
dist_man_MANS += doc/man/pmix-custom.1
endif
