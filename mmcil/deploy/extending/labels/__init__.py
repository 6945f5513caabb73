"""All that differs between a segmentor's labels and a detector's."""
