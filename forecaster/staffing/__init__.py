"""From arrivals to patients present to staff per shift."""
