"""Reads an OpenAPI or Swagger document into a digest, once, and makes requests from that."""
