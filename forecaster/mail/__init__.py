"""Messages, the mail server, and delivery through the outbox."""
