"""An OpenAI-compatible server as the model: llama-server, Ollama, vLLM and others."""
