"""What is right: case types and their meaning. Nothing here imports a system under test or starts a process."""
