"""Scoring a method: metrics, folds and baselines."""
