"""From a trained model to other people: its card, the Hub, a page, a student and ONNX."""
