"""Parts of the methods that work from distances between examples."""
