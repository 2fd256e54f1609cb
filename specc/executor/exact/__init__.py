"""Independent draws from the posterior itself, where it is conjugate."""
