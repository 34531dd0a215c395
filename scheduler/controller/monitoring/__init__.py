"""The metrics, and the server for them and for the health probes."""
