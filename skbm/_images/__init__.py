"""Images and signals: their shapes, their patches, and the pooling of filters over them."""
