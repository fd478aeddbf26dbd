"""The worker's part in knowledge bases: it fills them, and serves the searches of runs."""
