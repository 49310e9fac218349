"""Fitting a Potts model: its gradients, its two optimisers, and the loop."""
