"""What the `analytic` and `quadrature` engines share: reductions, break points and integration."""
