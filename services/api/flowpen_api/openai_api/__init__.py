"""OpenAI's API, with a flow as the model."""
