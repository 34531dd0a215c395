"""Results that are kept from one replica to the next, and updated only where nodes changed."""
