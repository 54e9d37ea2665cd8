"""What we need of the operating system: programs, child processes and temporary folders."""
