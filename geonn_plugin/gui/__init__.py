"""The workbench: a dock that drives the fitting algorithms, and the sample project."""
