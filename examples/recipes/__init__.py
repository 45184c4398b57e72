"""Published methods, each in a page."""
