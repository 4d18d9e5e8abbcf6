"""A model as one ONNX graph, and labelling with it in int8, without torch or transformers."""
