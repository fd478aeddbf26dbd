"""The parts of the SDK that few components use. Each is loaded when one first does."""
