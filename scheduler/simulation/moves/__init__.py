"""Moving running pods: what makes a move legal, and the goals that moves can reach."""
