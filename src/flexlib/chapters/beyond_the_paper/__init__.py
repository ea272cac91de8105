"""Chapter 8: the default model against its peers, in cross-validation, and taken apart."""
