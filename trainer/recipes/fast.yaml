# The default: a head on a frozen encoder and character n-grams, blended out of fold.
backbone: sentence-transformers/LaBSE
# Links, handles and capitals stay, since a label such as spam may depend on them.
normalize: [entities, nfkc, small_capitals]
folds: 5
combine: blend
thresholds: out_of_fold

tuning: frozen
layers: 10
precision: auto
head: label_network
head_width: 256
head_output: per_label
token_match: true
graph: none
standardize: true
base_rate_bias: true
language_bias: true
language_dropout: 0.1
loss: bce
positive_weight: 3
learning_rate: 1.0e-3
weight_decay: 0.1
batch_size: 128
min_batches: 16
epochs: 4

members:
  main: {}
  characters: {lexical: true}
