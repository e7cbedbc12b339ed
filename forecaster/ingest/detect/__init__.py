"""Work out what shape a file has and what its columns are, for `init`."""
