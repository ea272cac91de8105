"""One protein's evidence and its page."""
