"""Where cases come from: choices, the two engines, coverage and the search corpus."""
