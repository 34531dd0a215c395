"""What a namespace's policies let be created or evicted."""
