"""GitHub and Gitea, as far as delivery needs them."""
