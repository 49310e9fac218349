"""AIS, tempering, sampling and gaps, each written once against ``Model`` and ``Population``."""
