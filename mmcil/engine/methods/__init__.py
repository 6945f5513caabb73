"""The parts of methods that serve segmentors and detectors alike."""
