"""Langflow's exports, from 1.0 on. The sandbox imports parts of this, so it loads nothing."""
