"""The reduced ISDE: its law, its chains and what they measure."""
