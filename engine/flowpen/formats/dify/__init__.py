"""Reads the apps that Dify exports."""
