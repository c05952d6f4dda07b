"""What holtzen asks of the machine: threads, processes, files and the terminal."""
