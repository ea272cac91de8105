"""Elastic networks and their exact solution."""
