"""What Kubernetes' own controllers and admission would do in a simulated cluster."""
