"""The text of a card's sections. Every line cites the recorded fields that it quotes."""
