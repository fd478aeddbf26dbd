"""Times the search of a knowledge base beside Chroma: `python -m bench.knowledge`."""
