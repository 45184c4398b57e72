"""Where rows are divided, summed and searched. Start with interface.py."""
