"""The results behind the book: a module for each chapter, and the study that reruns them."""
