"""Sampling and summing under given weights. Knows nothing of estimators."""
