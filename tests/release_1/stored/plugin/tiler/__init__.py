"""A fake system that counts tiles, and a target for it that was written against release 1."""
