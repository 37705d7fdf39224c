"""Raw memories in, and profiles, preferences, contradictions and scores out."""
