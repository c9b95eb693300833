"""Generated pairs of a harmless incident and a later cause. No line of ours may name a wrong cause or rank."""
