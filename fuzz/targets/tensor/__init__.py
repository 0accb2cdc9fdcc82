"""What the targets that run tensor programs share."""
