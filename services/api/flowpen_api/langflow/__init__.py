"""The shapes of Langflow's API."""
