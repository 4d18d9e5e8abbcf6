# The ready model. One fold's scores fit the blend and the thresholds, and then it goes on with all rows.
extends: teachers/labse.yaml
seed: 0
normalize:
  [entities, nfkc, small_capitals, links, handles, hashtags, spaced_letters, digits_for_letters, case]
max_tokens: 256
folds: 3
soft_weight: 0.5

members:
  main:
    trained_folds: 1
    refit: true
    language_dropout: 0.1
  characters: {lexical: true}
