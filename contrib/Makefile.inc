EXTRA_DIST += contrib .ci .flake8 .mypy.ini .shellcheckrc
include contrib/p2p/Makefile.inc
