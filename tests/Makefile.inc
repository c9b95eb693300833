EXTRA_DIST += tests/cluster
