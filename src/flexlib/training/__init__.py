"""Fitting and calibrating a model on a corpus."""
