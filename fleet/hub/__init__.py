"""Taking in what units send, and finding what is missing."""
