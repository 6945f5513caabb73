"""The methods for segmentors, in a file or folder each."""
