"""Formulas in conjunctive normal form: reading them, drawing their solutions, and measuring coverage."""
