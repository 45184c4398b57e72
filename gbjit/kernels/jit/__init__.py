"""What turns a loop into a kernel: compiling, caching, threads and vector instructions."""
