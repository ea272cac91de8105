"""From a structure to its table, one at a time or many, and to its motions."""
