"""Figures, 3D views and what notebooks put on the page."""
