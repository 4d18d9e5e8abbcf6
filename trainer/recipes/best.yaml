# The most that two cores do in an afternoon: LaBSE's top six layers tuned, and character n-grams.
extends: fast
token_match: false

members:
  main:
    tuning: lora
    layers: null
    frozen_layers: 6
    trained_folds: 1
    encoder_dropout: false
    graph: weighted
    base_rate_bias: false
    learning_rate: 7.0e-4
    head_learning_rate: 1.0e-3
    weight_decay: 0.01
    batch_size: 32
    epochs: 2
    min_steps: 300
    checkpoint_steps: 100
  characters: {}
