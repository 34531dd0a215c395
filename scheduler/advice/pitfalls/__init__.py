"""What makes a sound placement wrong in practice, though no scheduler would object."""
