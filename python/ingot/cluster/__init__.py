"""Beyond one machine, on Ray: ingot-batch and ingot-serve. docs/ray.md is their manual."""
