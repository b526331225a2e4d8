"""cuda-python as JetPack 6 has it, with `cudart` and no `bindings`."""
