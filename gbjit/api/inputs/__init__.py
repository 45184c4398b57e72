"""Anything a user passes, checked and turned into arrays that kernels can trust."""
