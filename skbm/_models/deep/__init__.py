"""Several hidden layers, as a restricted machine between the even layers and the odd ones."""
