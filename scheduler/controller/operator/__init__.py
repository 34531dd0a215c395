"""The kopf operator, and its connection to the API server."""
