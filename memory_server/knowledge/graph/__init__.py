"""Entities and their relations: finding them in text, keeping them and following them."""
