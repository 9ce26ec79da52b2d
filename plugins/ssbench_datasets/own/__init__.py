"""What the data sets that read the user's own files have in common."""
