"""From arrivals to patients present to nurses per shift."""
