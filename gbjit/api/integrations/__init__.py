"""gbjit in other libraries: scikit-learn and matplotlib."""
