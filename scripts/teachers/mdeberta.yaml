# Layers 4 to 7 are tuned for one epoch. This copy was tuned for inference, and the layers above
# them keep little else.
extends: mpnet.yaml
backbone: MoritzLaurer/mDeBERTa-v3-base-mnli-xnli
seed: 4
frozen_layers: 3
layers: 7
epochs: 1
