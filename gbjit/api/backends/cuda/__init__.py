"""A dataset on a GPU. It is imported only when one is asked for."""
