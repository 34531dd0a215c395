"""Where every unplaced pod and replica would go."""
