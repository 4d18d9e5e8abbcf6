# The small ready model. The script adds the settings that it shares with ready.yaml.
extends: small

members:
  main:
    refit: true
    batch_size: 64
    checkpoint_steps: 500
  characters: {}
