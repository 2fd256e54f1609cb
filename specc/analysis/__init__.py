"""What is computed from a fit, on the model as written. Every analysis takes a `fitted.Fitted`."""
