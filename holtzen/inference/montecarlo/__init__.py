"""What the `sampling` and `nuts` engines share. Nothing here imports JAX."""
