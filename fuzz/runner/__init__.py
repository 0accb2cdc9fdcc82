"""Running a system in processes of its own: environments, workers, and the confirmation of reproducers."""
