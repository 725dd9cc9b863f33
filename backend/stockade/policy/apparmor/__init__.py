"""The AppArmor language: from text to resolved rules, and back."""
