"""`fencepost check` on the user's own ONNX model."""
