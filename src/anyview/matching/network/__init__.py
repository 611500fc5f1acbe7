"""The descriptor network, which is the one stage with two back ends: ONNX Runtime and torch.

In: a model, an image's pyramid and points. Out: descriptors and group features. May import `sampling`.
"""
