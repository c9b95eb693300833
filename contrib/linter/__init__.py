"""The parts of contrib/lint."""
