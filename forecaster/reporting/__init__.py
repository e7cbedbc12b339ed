"""What each report says, its charts and PDF, and the mail that carries it."""
