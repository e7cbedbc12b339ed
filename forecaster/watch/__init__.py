"""Watching the runs: incidents, the operators' mail, and the status."""
