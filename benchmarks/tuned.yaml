# Plain fine-tuning of one small encoder, with the settings that make it quick on a CPU.
backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
folds: 1

tuning: full
freeze_embeddings: true
encoder_dropout: false
precision: auto
head: linear
loss: bce
positive_weight: 3
learning_rate: 1.0e-4
head_learning_rate: 1.0e-3
batch_size: 32
epochs: 2
min_steps: 100
