dist_man_MANS = doc/man/pmix-custom.1 doc/man/mpi_pmix_custom.8
