"""What the controller runs for users' plugins: their outside data, `post_bind` and metrics."""
