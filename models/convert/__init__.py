"""Converting a Llama-architecture safetensors model to a quantized GGUF file, without torch."""
