"""tau-bench (Yao et al., 2024): its retail and airline domains, written from the benchmark's rules."""
