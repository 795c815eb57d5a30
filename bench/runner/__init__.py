"""Everything here runs in the parent process, which directs workers and never loads CUDA."""
