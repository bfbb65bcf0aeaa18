"""A plan to loops. It chooses nothing and refuses nothing."""
