"""What the packages for PyTorch, JAX and PaddlePaddle share. Nothing here imports a framework."""
