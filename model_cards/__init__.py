"""The card template and the ready models' cards, installed as `polar_trainer.model_cards`."""
