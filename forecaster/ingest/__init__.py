"""From users' files to counts in the store."""
