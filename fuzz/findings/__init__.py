"""What a run leaves behind: signatures, finding folders and the corpus."""
