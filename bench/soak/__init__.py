"""Many mixed runs on one server, to find what leaks or is lost."""
