"""llama.cpp in process, on its low-level API."""
