"""The domains that come with holtzen."""
