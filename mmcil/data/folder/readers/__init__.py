"""One reader for each kind of folder."""
