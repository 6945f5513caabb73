"""Families of networks: how each grows by new classes and learns from a teacher."""
