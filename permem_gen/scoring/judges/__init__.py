"""Judges: does this entry keep that fact?"""
