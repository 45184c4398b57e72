"""gbjit beside its peers: `python -m asv_bench.compare [--only PART...] [--row TEXT...]`."""
