"""The clusters of the training rows, and the weighted chains that start from them."""
