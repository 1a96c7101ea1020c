"""Converting a Llama or BERT safetensors model to a quantized GGUF file, without torch."""
