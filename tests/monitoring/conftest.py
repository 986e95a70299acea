from pages.conftest import doves, eventful, postcards

__all__ = ["doves", "eventful", "postcards"]
