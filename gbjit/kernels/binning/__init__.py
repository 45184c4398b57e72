"""From values to bins, and how bins are stored."""
