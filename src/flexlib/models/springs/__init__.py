"""The default model: a graph network that sets the springs of an elastic network."""
