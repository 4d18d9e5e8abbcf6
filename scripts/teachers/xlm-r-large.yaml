# Layers 13 and 14 of 24 are tuned for one epoch. Most of its time goes to the 12 frozen layers.
extends: mpnet.yaml
backbone: FacebookAI/xlm-roberta-large
seed: 3
frozen_layers: 12
layers: 14
epochs: 1
