"""What a kernel does on larger tensors than it was launched with: how its launch grows, and whether an offset wraps."""
