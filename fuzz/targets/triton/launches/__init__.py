"""The launches of the user's own script, for `fencepost check`."""
