"""What a run leaves behind: finding folders, their statuses, and the corpus."""
