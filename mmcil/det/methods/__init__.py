"""The methods for detectors, in a file each."""
