"""Claims runs, keeps the pool of sandboxes, and is their only way out."""
