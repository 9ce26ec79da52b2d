"""The one loop that trains every neural method."""
