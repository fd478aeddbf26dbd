"""Tools: what a model may call. Components and providers both give the one `Tool`."""
