"""The causal-ppl command."""
