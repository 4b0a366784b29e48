"""The machine: its cores and memory, our folders on it, and llama.cpp."""
