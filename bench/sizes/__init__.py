"""Large jobs, each beside one of a tenth the size."""
