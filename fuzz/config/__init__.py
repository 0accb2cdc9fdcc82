"""What the user asks for: flags, units and `fencepost.toml`. The pytest plugin needs this file to import nothing."""
