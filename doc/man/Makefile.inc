dist_man_MANS = doc/man/mpi_pmix_custom.8 doc/man/pmix_custom.7
if HAVE_TOOL
dist_man_MANS += doc/man/pmix-custom.1
endif

# The pages keep their folders, so that their links work where they are installed.
nobase_doc_DATA = README.md $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/doc/*.md $(srcdir)/doc/dev/*.md))
