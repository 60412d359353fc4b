"""What every other package may use: errors, files, processes and the binding to the C++ formats."""
