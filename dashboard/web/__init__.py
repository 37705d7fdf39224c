"""What all pages share: signing in, headers, forms and templates."""
