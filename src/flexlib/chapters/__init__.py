"""The results behind the book's chapters."""
