"""Whether a sampler draws a formula's solutions as their weights say."""
