"""Backbones and embedders: llama.cpp in process, servers and the user's code. A new kind is opened in `registry`."""
