"""An answer as plain torch operations, which autograd differentiates and which can be written as ONNX."""
