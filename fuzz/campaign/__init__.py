"""Search, scheduling, shrinking and replay. Emits the events of `events`."""
