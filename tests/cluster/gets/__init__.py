"""Generated programs of puts, fences and gets, each run under stock and under us. The command: contrib/twins --gets."""
