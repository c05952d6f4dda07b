"""The value graph and everything that defines what its nodes mean."""
