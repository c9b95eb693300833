"""Generated scenarios, each run under an oracle and under us. contrib/twins is the command."""
