"""The service layer: runs tools and records their calls for cards, screens, orders and campaigns."""
