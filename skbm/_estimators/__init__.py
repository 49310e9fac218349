"""The scikit-learn contract: parameters, validation and the coding of columns."""
