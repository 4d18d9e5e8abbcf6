"""The card template and the ready model's card, installed as `polar_trainer.model_cards`."""
