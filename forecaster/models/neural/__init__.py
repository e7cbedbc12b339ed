"""Networks and their training. Needs only torch and NumPy."""
