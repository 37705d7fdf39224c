"""The routes that EverMe's plugin and SDK call."""
