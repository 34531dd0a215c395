"""Reading files, snapshots and live clusters into the objects that the API server would store."""
