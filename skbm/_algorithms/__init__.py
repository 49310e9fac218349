"""AIS, tempering, sampling and missing values, written once for ``Model`` and ``Population``."""
