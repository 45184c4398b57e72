"""What every layer needs: checks, allocators, atomic files and versions."""
