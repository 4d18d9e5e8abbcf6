# For a GPU: XLM-R large tuned in full on each fold, blended with character n-grams.
extends: fast
backbone: FacebookAI/xlm-roberta-large

tuning: full
layers: null
token_match: false
standardize: false
learning_rate: 1.5e-5
head_learning_rate: 1.0e-3
weight_decay: 0.01
batch_size: 32
epochs: 3
sampling_temperature: 1.5
min_steps: 100
