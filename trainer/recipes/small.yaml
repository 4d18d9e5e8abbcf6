# For speed: four layers of MiniLM, tuned in full on a quarter of its vocabulary, and character n-grams.
extends: fast
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
vocabulary: 64000

members:
  main:
    tuning: full
    layers: 4
    trained_folds: 1
    encoder_dropout: false
    head_width: 128
    token_match: false
    standardize: false
    positive_weight: 2
    learning_rate: 2.0e-4
    head_learning_rate: 1.0e-3
    weight_decay: 0.01
    batch_size: 32
    epochs: 3
    min_steps: 300
  characters: {}
