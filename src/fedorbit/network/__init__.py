"""Contacts, the conditions on them, and routes over them."""
