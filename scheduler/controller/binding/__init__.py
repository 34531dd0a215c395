"""Writing one pod's decision: its volumes, its devices, its Binding or its status."""
