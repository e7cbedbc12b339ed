"""Models of mean arrivals, behind one protocol."""
