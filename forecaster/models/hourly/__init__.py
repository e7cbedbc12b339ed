"""The models of the hourly paper and of H2SDF, which read the latest hours."""
